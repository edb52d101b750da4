// From float8 to the half types that tensor cores multiply.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_FLOAT8_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_FLOAT8_CUH_

#include <cstdint>
#include <type_traits>

#include "platforms/nvidia/adapter.cuh"

namespace infini::ops::gpu::vendor {

__device__ __forceinline__ __half2 AsHalves(uint32_t pair) {
  return reinterpret_cast<const __half2&>(pair);
}

// Returns the two values in the low bytes of `codes`, or in the high ones, as
// float16.
template <bool kE4M3, bool kHigh>
__device__ __forceinline__ uint32_t Float8PairAsHalves(uint32_t codes) {
  // Each code is the high byte of a half, which e5m2 is by definition.
  uint32_t pair = __byte_perm(codes, 0, kHigh ? 0x3424 : 0x1404);
  if constexpr (kE4M3 && kEncodesFloat8) {
    // The conversion can read either half, where a shift would cost as much.
    uint16_t low, high;
    asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(codes));
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(kHigh ? high : low));
  } else if constexpr (kE4M3) {
    // Only NaN's code carries into the sign's place, and so fills the exponent.
    const uint32_t sizes = pair & 0x7F007F00;
    const uint32_t nans = (sizes + 0x01000100) & 0x80008000;
    const __half2 values =
        __hmul2(AsHalves((pair & 0x80008000) | (sizes | nans) >> 1),
                __float2half2_rn(256));
    pair = reinterpret_cast<const uint32_t&>(values);
  }
  return pair;
}

// Returns four float8 values as two pairs of `T`, which hold them exactly.
template <class T, bool kE4M3>
__device__ __forceinline__ uint2 WidenFloat8(uint32_t codes) {
  const auto as_t = [](uint32_t pair) {
    if constexpr (std::is_same_v<T, Float16>) {
      return pair;
    } else {
      const float2 values = __half22float2(AsHalves(pair));
      return __byte_perm(__float_as_uint(values.x), __float_as_uint(values.y),
                         0x7632);
    }
  };
  return {as_t(Float8PairAsHalves<kE4M3, false>(codes)),
          as_t(Float8PairAsHalves<kE4M3, true>(codes))};
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_FLOAT8_CUH_
