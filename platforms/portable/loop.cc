#include "platforms/portable/loop.h"

#include <algorithm>
#include <cstdlib>

namespace infini::ops {
namespace {

// Whether stepping `outer` once is the same as stepping through all of `inner`.
bool Continues(const Axis& inner, const Axis& outer) {
  for (int i = 0; i < kMaxOperands; ++i) {
    if (outer.strides[i] != inner.strides[i] * inner.size) return false;
  }
  return true;
}

}  // namespace

Loop::Loop(Span<const Tensor*> operands) {
  const Tensor& output = *operands[0];
  SmallVector<Axis, Tensor::kMaxRank> axes;
  for (int dim = -1; dim >= -output.rank(); --dim) {
    Axis axis{output.size(dim), {}};
    if (axis.size == 1) continue;
    for (size_t i = 0; i < operands.size(); ++i) {
      const Tensor& tensor = *operands[i];
      if (-dim <= tensor.rank() && tensor.size(dim) > 1) {
        axis.strides[i] = tensor.stride(dim) * SizeOf(tensor.dtype());
      }
    }
    axes.push_back(axis);
    size_ *= axis.size;
  }
  std::sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) {
    return std::abs(a.strides[0]) < std::abs(b.strides[0]);
  });
  for (const Axis& axis : axes) {
    if (!axes_.empty() && Continues(axes_.back(), axis)) {
      axes_.back().size *= axis.size;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {}});
}

}  // namespace infini::ops
