// Views of the caller's memory, which bring every call form to one shape.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_VIEWS_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_VIEWS_H_

#include <cstdint>
#include <initializer_list>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// These three pass on a tensor that is left out. The first two do the same with
// one of too few dimensions: an output is judged only after its operator's
// checks.
Tensor Unsqueezed(const Tensor& tensor, int dim);
Tensor WithLastDimsSwapped(const Tensor& tensor);  // Its last two dimensions.
// Repeats a tensor along the last dimensions of `shape`, which it lacks.
Tensor Expanded(const Tensor& tensor, const Tensor::Shape& shape);

// Returns a matrix's first column. Any other tensor stays as it is.
Tensor FirstColumn(const Tensor& tensor);

// Returns the last dimension, from the element whose first indexes these are.
inline View1D RowAt(const Tensor& tensor,
                    std::initializer_list<int64_t> indexes) {
  View1D row = View1D::Along(tensor);
  int dim = 0;
  for (const int64_t index : indexes)
    row.data += index * ByteStride(tensor, dim++);
  return row;
}

// The same, with further rows along `dim`.
inline View2D MatrixAt(const Tensor& tensor, int dim,
                       std::initializer_list<int64_t> indexes) {
  return {RowAt(tensor, indexes), ByteStride(tensor, dim)};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_VIEWS_H_
