#ifndef INFINI_OPS_PLATFORMS_PORTABLE_VIEW1D_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_VIEW1D_H_

#include <cstdint>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// A strided view of rank 1. Its length is known to its user.
struct View1D {
  // Returns the first elements of `tensor` along `dim`. One that is undefined
  // gives null data.
  static View1D Along(const Tensor& tensor, int dim = -1) {
    const int64_t stride =
        tensor.rank() > 0 && tensor.size(dim) > 1 ? tensor.stride(dim) : 1;
    return {static_cast<char*>(tensor.data()), stride * SizeOf(tensor.dtype()),
            tensor.dtype()};
  }

  constexpr View1D From(int64_t index) const {
    return {data + index * stride, stride, dtype};
  }

  bool IsArrayOf(DataType wanted) const {
    return dtype == wanted && stride == SizeOf(wanted);
  }

  char* data;
  int64_t stride;  // In bytes.
  DataType dtype;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_VIEW1D_H_
