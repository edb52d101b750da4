#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>

#include "infini/ops/argmax.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/sampling/cpu/keys-inl.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/loop.h"

INFINI_OPS_BEGIN_KERNEL

// The first maximum of the elements so far.
struct Best {
  void Merge(const Best& other) {
    if (other.key > key || (other.key == key && other.index < index))
      *this = other;
  }

  int64_t key = INT64_MIN;
  int64_t index = INT64_MAX;
};

// Looks at `count` elements, of which the first has the index `first`.
template <class Key>
void SearchRun(const View1D& run, int64_t first, int64_t count, Best& best) {
  constexpr int64_t kStep = kLanes<Key>;
  const Tag<Key> tag;
  HWY_ALIGN Key keys[kBlock];
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t length = std::min(kBlock, count - start);
    LoadKeys(run.From(start), length, keys);
    Vector<Key> largest = hn::Set(tag, hwy::LimitsMin<Key>());
    ForEachVector<kStep>(
        length, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
          largest = hn::MaskedMaxOr(largest, hn::FirstN(tag, lanes), largest,
                                    Load(keys + i, lanes));
        });
    const Key key = hn::ReduceMax(tag, largest);
    if (key <= best.key && best.index < first + start) continue;
    for (int64_t i = 0;; i += kStep) {
      const intptr_t lane =
          hn::FindFirstTrue(tag, Load(keys + i, std::min(kStep, length - i)) ==
                                     hn::Set(tag, key));
      if (lane < 0) continue;
      best = {key, first + start + i + lane};
      break;
    }
  }
}

class ArgmaxKernel final : public Kernel<Argmax> {
 public:
  explicit ArgmaxKernel(const Args& args)
      : rows_(LoopOverRows(args)),
        row_(LoopAlongRow(args)),
        search_(SizeOf(args.input.dtype()) == 8 ? &SearchRun<int64_t>
                                                : &SearchRun<int32_t>) {}

  Status Run(const Args& args) const override {
    char* const input = static_cast<char*>(args.input.data());
    char* const out = static_cast<char*>(args.out.data());
    const DataType dtype = args.input.dtype();
    if (rows_.size() == 1) {
      WriteAt(out, SearchOnThreads(input, dtype).index);
      return {};
    }
    const Offsets& strides = rows_.inner().strides;
    const auto search_rows = [&](const Offsets& offsets, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        char* const row = input + offsets[1] + i * strides[1];
        WriteAt(out + offsets[0] + i * strides[0],
                Search(row, dtype, 0, row_.size()).index);
      }
    };
    ParallelFor(rows_.size(), row_.size(), [&](int64_t begin, int64_t end) {
      ForEachRun(rows_.axes(), begin, end, search_rows);
    });
    return {};
  }

 private:
  static bool IsWhole(const Args& args) {
    return !args.dim || args.input.rank() == 0;
  }

  // Of `out` and `input`.
  static Loop LoopOverRows(const Args& args) {
    if (IsWhole(args)) return Loop(std::array{&args.out});
    const int dim = FromStart(*args.dim, args.input.rank());
    const Tensor out = args.keepdim ? WithoutDim(args.out, dim) : args.out;
    const Tensor input = WithoutDim(args.input, dim);
    return Loop(std::array{&out, &input});
  }

  // Of the indexes, as the offsets of dense bytes, and of `input`.
  static Loop LoopAlongRow(const Args& args) {
    const Tensor& input = args.input;
    const Tensor row =
        IsWhole(args) ? input
                      : Tensor(nullptr, {input.size(*args.dim)}, input.dtype(),
                               input.device(), {input.stride(*args.dim)});
    const Tensor indexes(nullptr, row.shape(), DataType::kUInt8);
    return Loop(std::array{&indexes, &row});
  }

  Best Search(char* row, DataType dtype, int64_t begin, int64_t end) const {
    Best best;
    ForEachRun(row_.axes(), begin, end, [&](const Offsets& at, int64_t count) {
      search_({row + at[1], row_.inner().strides[1], dtype}, at[0], count,
              best);
    });
    return best;
  }

  Best SearchOnThreads(char* row, DataType dtype) const {
    Best best;
    std::mutex mutex;
    ParallelForElements(row_.size(), [&](int64_t begin, int64_t end) {
      const Best part = Search(row, dtype, begin, end);
      const std::lock_guard lock(mutex);
      best.Merge(part);
    });
    return best;
  }

  Loop rows_;
  Loop row_;
  void (*search_)(const View1D&, int64_t, int64_t, Best&);
};

INFINI_OPS_END_KERNEL
