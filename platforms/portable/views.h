// Other views of a tensor's geometry, for planning loops. They have no data.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_VIEWS_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_VIEWS_H_

#include <cstdint>

#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

inline const Tensor kNoTensor;

// `dim` counts from the start in all of these.
Tensor WithoutDim(const Tensor& tensor, int dim);
Tensor WithDim(const Tensor& tensor, int dim, int64_t size, int64_t stride = 0);
Tensor WithSize(const Tensor& tensor, int dim, int64_t size);

// Splits a dimension in two, of which the second has size `inner`.
Tensor Unflattened(const Tensor& tensor, int dim, int64_t inner);

// Moves a dimension from one place to another.
Tensor WithDimMoved(const Tensor& tensor, int from, int to);

// Returns a stride in bytes, and 0 for a dimension that is never stepped.
inline int64_t ByteStride(const Tensor& tensor, int dim) {
  return tensor.size(dim) > 1 ? tensor.stride(dim) * SizeOf(tensor.dtype()) : 0;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_VIEWS_H_
