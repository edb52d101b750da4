// The index space that several strided tensors are walked over together.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_LOOP_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_LOOP_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

inline constexpr int kMaxOperands = 6;

// A number of bytes for each operand.
using Offsets = std::array<int64_t, kMaxOperands>;

struct Axis {
  int64_t size;
  Offsets strides;
};

// Has as few axes as the layouts allow, and at least one. The axis along which
// the first operand steps least comes first.
class Loop {
 public:
  // The other operands broadcast to the shape of the first.
  explicit Loop(Span<const Tensor*> operands);

  Span<Axis> axes() const { return axes_; }
  const Axis& inner() const { return axes_[0]; }
  int64_t size() const { return size_; }

 private:
  SmallVector<Axis, 4> axes_;
  int64_t size_ = 1;
};

// Returns `offsets + steps * strides`. Written out, so that the compiler drops
// the operands that a caller does not have: a loop would cost a short run twice
// its time.
template <size_t... kOperand>
Offsets Stepped(const Offsets& offsets, const Offsets& strides, int64_t steps,
                std::index_sequence<kOperand...>) {
  return {offsets[kOperand] + steps * strides[kOperand]...};
}

// Walks positions `begin` to `end`. For each run along the first axis, it calls
// `visit(offsets, length)` with the offsets of the run's start.
template <class Visit>
void ForEachRun(Span<Axis> axes, int64_t begin, int64_t end, Visit visit) {
  if (begin >= end) return;
  SmallVector<int64_t, Tensor::kMaxRank> index;
  constexpr std::make_index_sequence<kMaxOperands> kAll;
  Offsets offsets{};
  const auto step = [&](size_t axis, int64_t distance) {
    index[axis] += distance;
    offsets = Stepped(offsets, axes[axis].strides, distance, kAll);
  };
  int64_t rest = begin;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    index.push_back(0);
    if (rest == 0) continue;
    step(axis, rest % axes[axis].size);
    rest /= axes[axis].size;
  }
  const Axis next = axes.size() > 1 ? axes[1] : Axis{1, {}};
  while (true) {
    const int64_t length = std::min(axes[0].size - index[0], end - begin);
    // Updating the index for each would take longer than a short run.
    const int64_t runs =
        length == axes[0].size && next.size > 1
            ? std::min(next.size - index[1], (end - begin) / length)
            : 1;
    for (int64_t run = 0; run < runs; ++run)
      visit(Stepped(offsets, next.strides, run, kAll), length);
    if ((begin += runs * length) == end) return;
    step(1, runs - 1);
    size_t axis = 0;
    do {
      step(axis, -index[axis]);
      ++axis;
    } while (index[axis] + 1 == axes[axis].size);
    step(axis, 1);
  }
}

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_LOOP_H_
