// Tensors as attention's kernels address them, on any backend. One that is left
// out is false.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_ARRAYS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_ARRAYS_H_

#include <array>
#include <cstdint>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// Strides are in bytes, and 0 for a dimension of one element.
struct Strided {
  static constexpr int kNone = Tensor::kMaxRank;

  // `dims` names the tensor's dimension for each of the four, or kNone.
  static Strided Of(const Tensor& tensor,
                    std::array<int, 4> dims = {0, 1, 2, 3}) {
    const auto stride = [&](int dim) {
      const bool has = -tensor.rank() <= dim && dim < tensor.rank();
      return has ? ByteStride(tensor, dim) : 0;
    };
    return {static_cast<char*>(tensor.data()), stride(dims[0]), stride(dims[1]),
            stride(dims[2]), stride(dims[3])};
  }

  INFINI_OPS_HOST_DEVICE explicit operator bool() const { return data; }

  INFINI_OPS_HOST_DEVICE char* At(int64_t outer, int64_t position, int64_t head,
                                  int64_t element = 0) const {
    return data + outer * outer_stride + position * position_stride +
           head * head_stride + element * element_stride;
  }

  char* data;
  int64_t outer_stride;
  int64_t position_stride;
  int64_t head_stride;
  int64_t element_stride;
};

// A vector or a matrix of int32 or int64.
struct IndexArray {
  static IndexArray Of(const Tensor& tensor) {
    return {static_cast<const char*>(tensor.data()),
            tensor.rank() > 0 ? ByteStride(tensor, 0) : 0,
            tensor.rank() > 1 ? ByteStride(tensor, 1) : 0, tensor.dtype()};
  }

  IndexArray From(int64_t row) const {
    return {data + row * row_stride, row_stride, column_stride, dtype};
  }

  INFINI_OPS_HOST_DEVICE explicit operator bool() const { return data; }

  INFINI_OPS_HOST_DEVICE int64_t operator()(int64_t row,
                                            int64_t column = 0) const {
    return IndexAt(data + row * row_stride + column * column_stride, dtype);
  }

  // An element in two halves. A GPU goes on until it is used, which lets
  // several loads overlap.
  struct Loaded {
    uint32_t low;
    int32_t high;
  };

  // Reads nothing unless it `is_wanted` and there is an array.
  INFINI_OPS_HOST_DEVICE Loaded Load(int64_t row, int64_t column = 0,
                                     bool is_wanted = true) const {
    const char* const at =
        data + (data ? row * row_stride + column * column_stride : 0);
    const bool reads = data && is_wanted;
    return {reads ? ReadAt<uint32_t>(at) : 0,
            reads && dtype == DataType::kInt64 ? ReadAt<int32_t>(at + 4) : 0};
  }

  INFINI_OPS_HOST_DEVICE int64_t ValueOr(Loaded loaded,
                                         int64_t otherwise) const {
    const int32_t high = dtype == DataType::kInt64
                             ? loaded.high
                             : static_cast<int32_t>(loaded.low) >> 31;
    return data ? int64_t{high} * (int64_t{1} << 32) + loaded.low : otherwise;
  }

  const char* data;
  int64_t row_stride;
  int64_t column_stride;
  DataType dtype;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_ARRAYS_H_
