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
INFINI_OPS_HOST_DEVICE T ReadAt(const char* address) {
#ifdef INFINI_OPS_GPU_ADAPTER
  return *reinterpret_cast<const T*>(address);
#else
  T value;
  std::memcpy(static_cast<void*>(&value), address, sizeof(T));
  return value;
#endif
}

template <class T>
INFINI_OPS_HOST_DEVICE void WriteAt(char* address, T value) {
#ifdef INFINI_OPS_GPU_ADAPTER
  *reinterpret_cast<T*>(address) = value;
#else
  std::memcpy(address, &value, sizeof(T));
#endif
}

// These three take integers of 32 or 64 bits.
INFINI_OPS_HOST_DEVICE int64_t IndexAt(const char* address, DataType dtype) {
  return dtype == DataType::kInt32 ? ReadAt<int32_t>(address)
                                   : ReadAt<int64_t>(address);
}

INFINI_OPS_HOST_DEVICE int64_t IndexAt(View1D view, int64_t i = 0) {
  return IndexAt(view.From(i).data, view.dtype);
}

INFINI_OPS_HOST_DEVICE void SetIndex(View1D view, int64_t i, int64_t value) {
  char* address = view.From(i).data;
  view.dtype == DataType::kInt64 ? WriteAt<int64_t>(address, value)
                                 : WriteAt<int32_t>(address, value);
}

// For a tensor with at most one size above 1. A single element repeats.
inline View1D OneOrEach(const Tensor& tensor) {
  View1D view{static_cast<char*>(tensor.data()), 0, tensor.dtype()};
  for (int dim = 0; dim < tensor.rank(); ++dim)
    view.stride += ByteStride(tensor, dim);
  return view;
}

// A strided view of rank 2. A tensor that is undefined gives null data.
struct View2D {
  static View2D Of(const Tensor& matrix) {
    return {View1D::Along(matrix),
            matrix.defined() ? ByteStride(matrix, 0) : 0};
  }

  constexpr View1D operator[](int64_t row) const {
    return {first.data + row * stride, first.stride, first.dtype};
  }

  View1D first;
  int64_t stride;  // In bytes.
};

// A strided view of rank 3.
struct View3D {
  static View3D Of(const Tensor& tensor) {
    if (!tensor.defined()) return {};
    return {{View1D::Along(tensor), ByteStride(tensor, 1)},
            ByteStride(tensor, 0)};
  }

  constexpr View2D operator[](int64_t index) const {
    return {View2D{first.first, stride}[index], first.stride};
  }

  View2D first;
  int64_t stride;
};

// Whether each row is `length` elements in whole aligned packs of 16 bytes, in
// this matrix and in those at each `stride` from it.
inline bool HasRowsInPacks(const View2D& matrix, int64_t length,
                           int64_t stride = 0) {
  const View1D& first = matrix.first;
  const int64_t bytes = length * first.stride;
  const int64_t offsets =
      reinterpret_cast<intptr_t>(first.data) | bytes | matrix.stride | stride;
  return first.IsArrayOf(first.dtype) && offsets % 16 == 0 && 0 < bytes &&
         bytes < 1 << 28;
}

// The rows of a tensor, with its first two dimensions counted as one. Where it
// has no third, a row is one element.
struct FlatView2D {
  // With `dims` of 1, only the first is counted.
  static FlatView2D Of(const Tensor& tensor, int dims) {
    if (!tensor.defined()) return {};
    FlatView2D flat{View2D::Of(tensor), 1, 0};
    if (dims == 1 || tensor.size(1) <= 1) return flat;
    const int64_t size = tensor.size(1), stride = ByteStride(tensor, 1);
    if (tensor.size(0) > 1 && flat.outer.stride != size * stride)
      return {flat.outer, size, stride};
    flat.outer.stride = stride;
    return flat;
  }

  constexpr View1D operator[](int64_t row) const {
    if (inner_size == 1) return outer[row];
    View1D view = outer[row / inner_size];
    view.data += row % inner_size * inner_stride;
    return view;
  }

  constexpr bool defined() const { return outer.first.data != nullptr; }

  View2D outer;
  int64_t inner_size;
  int64_t inner_stride;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_ARRAYS_H_
