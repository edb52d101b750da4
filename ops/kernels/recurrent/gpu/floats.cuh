// Tensors of floats whose dtypes and layouts a kernel learns at run time.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_FLOATS_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_FLOATS_CUH_

#include <cstdint>
#include <type_traits>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/arrays.h"

namespace infini::ops::gpu {

// Whether the last dimension consists of aligned packs of `size` elements.
inline bool IsInPacks(const Tensor& tensor, int size) {
  uintptr_t addresses = reinterpret_cast<uintptr_t>(tensor.data());
  for (int dim = 0; dim < tensor.rank() - 1; ++dim)
    addresses |= ByteStride(tensor, dim);
  return tensor.size(-1) % size == 0 && tensor.stride(-1) == 1 &&
         addresses % (size * SizeOf(tensor.dtype())) == 0;
}

// A strided view of up to rank 4. Where a tensor is left out or empty, every
// address is null.
struct View4D {
  static constexpr int kPackSize = 4;

  View4D(const Tensor& tensor) : dtype(tensor.dtype()) {
    if (!tensor.defined() || tensor.numel() == 0) return;
    data = static_cast<char*>(tensor.data());
    is_in_packs = IsInPacks(tensor, kPackSize);
    for (int dim = 0; dim < tensor.rank(); ++dim)
      strides[dim] = ByteStride(tensor, dim);
  }

  INFINI_OPS_INLINE char* At(uint32_t i0, uint32_t i1 = 0, uint32_t i2 = 0,
                             uint32_t i3 = 0) const {
    return data + i0 * strides[0] + i1 * strides[1] + i2 * strides[2] +
           i3 * strides[3];
  }

  char* data = nullptr;
  int64_t strides[4] = {};  // In bytes.
  DataType dtype;
  bool is_in_packs = false;
};

// An element that is on its way from memory. Unlike LoadAs, this converts
// it later, so a thread's loads do not wait for each other.
class PendingFloat {
 public:
  // It is zero unless `is_read`.
  INFINI_OPS_INLINE PendingFloat(const char* from, DataType dtype, bool is_read)
      : dtype_(dtype) {
    if (is_read) first_ = ReadAt<uint16_t>(from);
    if (is_read && dtype == DataType::kFloat32)
      second_ = ReadAt<uint16_t>(from + 2);
  }

  template <class... Indexes>
  INFINI_OPS_INLINE explicit PendingFloat(const View4D& view,
                                          Indexes... indexes)
      : PendingFloat(view.At(indexes...), view.dtype, view.data != nullptr) {}

  INFINI_OPS_INLINE float value() const {
    return FloatFromBits(second_ << 16 | first_, dtype_);
  }

 private:
  uint32_t first_ = 0, second_ = 0;  // Of 16 bits each.
  DataType dtype_;
};

// Unlike VisitElement, it always visits, and needs no table of jumps.
template <class Visit>
INFINI_OPS_INLINE void VisitFloat(DataType dtype, Visit visit) {
  if (dtype == DataType::kFloat32) {
    visit(static_cast<float*>(nullptr));
  } else if (dtype == DataType::kBFloat16) {
    visit(static_cast<vendor::BFloat16*>(nullptr));
  } else {
    visit(static_cast<vendor::Float16*>(nullptr));
  }
}

INFINI_OPS_INLINE void StoreFloat(float value, char* to, DataType dtype) {
  VisitFloat(dtype, [&](auto* type) {
    WriteAt(to, CastTo<std::remove_pointer_t<decltype(type)>>(value));
  });
}

// A lane's part of some rows that `kLanes` lanes hold together. They take packs
// of `kPack` columns in turn. Those that a tensor lacks are loaded as zeros.
template <int kRows, int kColumns, int kLanes, int kPack>
struct SpreadRows {
  static_assert(View4D::kPackSize % kPack == 0);
  static constexpr int kEach = kColumns / kLanes;

  static INFINI_OPS_INLINE int ColumnOf(int i) {
    return (i / kPack * kLanes + Lane() % kLanes) * kPack + i % kPack;
  }

  // `row_at(r)` returns a View1D that exists. Rows in packs have one dtype.
  template <class RowAt>
  INFINI_OPS_INLINE void Load(RowAt row_at, int columns, bool is_in_packs) {
    if (!is_in_packs) return LoadEach(row_at, columns);
    VisitFloat(row_at(0).dtype, [&](auto* type) {
      using T = std::remove_pointer_t<decltype(type)>;
#pragma unroll
      for (int i = 0; i < kCount; i += kPack) {
        const int row = i / kEach, column = ColumnOf(i % kEach);
        // A branch around each load would cost more than a needless one.
        const auto pack = Pack<T, kPack>::Load(
            row_at(row).data + (column < columns ? column : 0) * sizeof(T));
#pragma unroll
        for (int k = 0; k < kPack; ++k)
          values[row][i % kEach + k] = CastTo<float>(pack[k]);
      }
    });
    ClearFrom(columns);
  }

  INFINI_OPS_INLINE void ClearFrom(int column) {
    if (column == kColumns) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      float& value = values[i / kEach][i % kEach];
      // Or else the compiler drops the branch, and waits here for any loads.
      value = BitCast<float>(vendor::Opaque(BitCast<unsigned>(value)));
      if (ColumnOf(i % kEach) >= column) value = 0;
    }
  }

  INFINI_OPS_INLINE void Store(const View2D& to, int rows, int columns,
                               bool is_in_packs) const {
    if (!is_in_packs) return StoreEach(to, rows, columns);
    VisitFloat(to.first.dtype, [&](auto* type) {
      using T = std::remove_pointer_t<decltype(type)>;
#pragma unroll
      for (int i = 0; i < kCount; i += kPack) {
        const int row = i / kEach, column = ColumnOf(i % kEach);
        const auto pack = Pack<T, kPack>::From(
            [&](int k) { return CastTo<T>(values[row][i % kEach + k]); });
        if (row < rows && column < columns)
          pack.Store(to[row].data + column * sizeof(T));
      }
    });
  }

  float values[kRows][kEach];

 private:
  static constexpr int kCount = kRows * kEach;

  // These two go by way of local memory. Unrolled, they would be most of a
  // kernel's code.
  template <class RowAt>
  INFINI_OPS_INLINE void LoadEach(RowAt row_at, int columns) {
    float all[kCount];
#pragma unroll 1
    for (int i = 0; i < kCount; i += 4) {
      const View1D row = row_at(i / kEach);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const uint32_t column = ColumnOf(i % kEach + k);
        all[i + k] =
            PendingFloat(row.From(column).data, row.dtype, column < columns)
                .value();
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i / kEach][i % kEach] = all[i];
  }

  INFINI_OPS_INLINE void StoreEach(const View2D& to, int rows,
                                   int columns) const {
    float all[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) all[i] = values[i / kEach][i % kEach];
#pragma unroll 1
    for (int i = 0; i < kCount; ++i) {
      const int row = i / kEach, column = ColumnOf(i % kEach);
      if (row < rows && column < columns)
        StoreFloat(all[i], to[row].From(column).data, to.first.dtype);
    }
  }
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_FLOATS_CUH_
