// Single elements of strided tensors, for code that every backend compiles.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_ARRAYS_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_ARRAYS_H_

#include <cstdint>
#include <cstring>

#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/cast.h"
#include "platforms/portable/view1d.h"
#include "platforms/portable/views.h"

namespace infini::ops {

// The CPU takes any address.
template <class T>
INFINI_OPS_ANYWHERE T ReadAt(const char* address) {
#ifdef INFINI_OPS_GPU_ADAPTER
  return *reinterpret_cast<const T*>(address);
#else
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof(T));
  return value;
#endif
}

template <class T>
INFINI_OPS_ANYWHERE void WriteAt(char* address, T value) {
#ifdef INFINI_OPS_GPU_ADAPTER
  *reinterpret_cast<T*>(address) = value;
#else
  std::memcpy(address, &value, sizeof(T));
#endif
}

// These three take integers of 32 or 64 bits.
INFINI_OPS_ANYWHERE int64_t IndexAt(const char* address, DataType dtype) {
  return dtype == DataType::kInt32 ? ReadAt<int32_t>(address)
                                   : ReadAt<int64_t>(address);
}

INFINI_OPS_ANYWHERE int64_t IndexAt(Strip strip, int64_t i = 0) {
  return IndexAt(strip.From(i).data, strip.dtype);
}

INFINI_OPS_ANYWHERE void SetIndex(Strip strip, int64_t i, int64_t value) {
  char* address = strip.From(i).data;
  strip.dtype == DataType::kInt64 ? WriteAt<int64_t>(address, value)
                                  : WriteAt<int32_t>(address, value);
}

// For a tensor with at most one size above 1. A single element repeats.
inline Strip OneOrEach(const Tensor& tensor) {
  Strip strip{static_cast<char*>(tensor.data()), 0, tensor.dtype()};
  for (int dim = 0; dim < tensor.rank(); ++dim)
    strip.stride += ByteStride(tensor, dim);
  return strip;
}

// The rows of a tensor. One that is undefined gives null data.
struct Grid {
  static Grid Of(const Tensor& matrix) {
    return {Strip::Along(matrix), matrix.defined() ? ByteStride(matrix, 0) : 0};
  }

  constexpr Strip operator[](int64_t row) const {
    return {first.data + row * stride, first.stride, first.dtype};
  }

  Strip first;
  int64_t stride;  // In bytes.
};

// The rows of a tensor, with its first two dimensions counted as one. Where it
// has no third, a row is one element.
struct FlatGrid {
  // With `dims` of 1, only the first is counted.
  static FlatGrid Of(const Tensor& tensor, int dims) {
    if (!tensor.defined()) return {};
    FlatGrid flat{Grid::Of(tensor), 1, 0};
    if (dims == 1 || tensor.size(1) <= 1) return flat;
    const int64_t size = tensor.size(1), stride = ByteStride(tensor, 1);
    if (tensor.size(0) > 1 && flat.outer.stride != size * stride)
      return {flat.outer, size, stride};
    flat.outer.stride = stride;
    return flat;
  }

  constexpr Strip operator[](int64_t row) const {
    if (inner_size == 1) return outer[row];
    Strip strip = outer[row / inner_size];
    strip.data += row % inner_size * inner_stride;
    return strip;
  }

  constexpr bool defined() const { return outer.first.data != nullptr; }

  Grid outer;
  int64_t inner_size;
  int64_t inner_stride;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ARRAYS_H_
