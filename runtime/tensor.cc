#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Products are unsigned here: an absurd shape wraps, and operators refuse it.

void Tensor::SetRowMajorStrides() {
  strides_.Extend(shape_.size());
  uint64_t stride = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    strides_[dim] = stride;
    stride *= shape_[dim];
  }
}

int64_t Tensor::numel() const {
  uint64_t count = 1;
  for (int64_t size : shape_) count *= size;
  return count;
}

std::ostream& operator<<(std::ostream& stream, Span<int64_t> dims) {
  stream << '(';
  for (size_t i = 0; i < dims.size(); ++i) stream << (i ? ", " : "") << dims[i];
  return stream << (dims.size() == 1 ? ",)" : ")");
}

}  // namespace infini::ops
