#ifndef INFINI_OPS_PLATFORMS_PORTABLE_STRIP_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_STRIP_H_

#include <cstdint>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Evenly spaced elements.
struct Strip {
  // Returns the first row of `tensor`, or `otherwise` if it is undefined.
  static Strip FirstRow(const Tensor& tensor, Strip otherwise = {}) {
    if (!tensor.defined()) return otherwise;
    const int64_t stride = tensor.size(-1) > 1 ? tensor.stride(-1) : 1;
    return {static_cast<char*>(tensor.data()), stride * SizeOf(tensor.dtype()),
            tensor.dtype()};
  }

  constexpr Strip From(int64_t index) const {
    return {data + index * stride, stride, dtype};
  }

  bool IsArrayOf(DataType wanted) const {
    return dtype == wanted && stride == SizeOf(wanted);
  }

  char* data;
  int64_t stride;  // In bytes.
  DataType dtype;
};

// One row of each operand of a row-wise program.
struct RowStrips {
  int64_t width;
  Strip out;
  Strip input;
  Strip weight;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_STRIP_H_
