// Kernels are compiled only for contiguous elements of one dtype. Any other
// operand passes through a buffer, a block at a time.

#ifndef INFINI_OPS_PLATFORMS_CPU_CONVERT_H_
#define INFINI_OPS_PLATFORMS_CPU_CONVERT_H_

#include <cstdint>
#include <type_traits>

#include "infini/ops/runtime/data_type.h"
#include "platforms/cpu/cache.h"
#include "platforms/portable/constant.h"
#include "platforms/portable/float8.h"
#include "platforms/portable/view1d.h"

namespace infini::ops::cpu {

// Elements in a block. A few blocks of the widest dtype fit the L1 cache.
inline constexpr int64_t kBlock = 1024;

// Room for a block of any dtype.
struct Buffer {
  View1D As(DataType dtype) { return {bytes, SizeOf(dtype), dtype}; }

  alignas(64) char bytes[kBlock * sizeof(double)];
};

// Copies `count` elements. Equal dtypes keep their bits; others convert as
// CastTo does. A View1D passed by value would stall until earlier stores end.
void Convert(const View1D& from, const View1D& to, int64_t count,
             Stores stores = Stores::kCached);

// Stores `count` floats as float8, each divided by `scale`.
void Quantize(View1D from, uint8_t* to, int64_t count, float scale,
              Float8Format format);

// For float and double.
template <class Sum>
inline constexpr DataType kDataTypeOf =
    std::is_same_v<Sum, double> ? DataType::kFloat64 : DataType::kFloat32;

template <class Sum>
View1D ViewOf(Sum* array) {
  return {reinterpret_cast<char*>(array), sizeof(Sum), kDataTypeOf<Sum>};
}

// Reads one element of any dtype as an int64 or a double.
template <class V>
V LoadAs(const void* from, DataType dtype) {
  static_assert(sizeof(V) == 8);
  V value;
  Convert({static_cast<char*>(const_cast<void*>(from)), 0, dtype},
          {reinterpret_cast<char*>(&value), 8,
           std::is_integral_v<V> ? DataType::kInt64 : DataType::kFloat64},
          1);
  return value;
}

inline Constant ReadConstant(const void* from, DataType dtype) {
  if (IsFloat(dtype)) return Constant(LoadAs<double>(from, dtype));
  const int64_t integer = LoadAs<int64_t>(from, dtype);
  return IsUnsigned(dtype) ? Constant(static_cast<uint64_t>(integer))
                           : Constant(integer);
}

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_CONVERT_H_
