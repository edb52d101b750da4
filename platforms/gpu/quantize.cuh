// From packs of floats to quantized values of one byte.

#ifndef INFINI_OPS_PLATFORMS_GPU_QUANTIZE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_QUANTIZE_CUH_

#include <cmath>
#include <cstdint>

#include "platforms/gpu/pack.cuh"
#include "platforms/portable/cast.h"
#include "platforms/portable/float8.h"

namespace infini::ops::gpu {

// Rounds as `/` does, whose branch would keep the divisions from overlapping: a
// product with the inverse is corrected by its remainder (Markstein, 1990).
template <class T, int kSize>
INFINI_OPS_INLINE Pack<float, kSize> Divided(const Pack<T, kSize>& pack,
                                             float divisor) {
  if (kSize == 1 || !(0x1p-60f < divisor && divisor < 0x1p60f)) {
    return Pack<float, kSize>::From(
        [&](int k) { return CastTo<float>(pack[k]) / divisor; });
  }
  const float inverse = 1 / divisor;
  return Pack<float, kSize>::From([&](int k) {
    const float quotient = CastTo<float>(pack[k]) * inverse;
    // With this sign, an excess of 0 keeps the sign of a quotient of 0.
    const float excess = fmaf(quotient, divisor, -CastTo<float>(pack[k]));
    return fabsf(excess) < INFINITY ? fmaf(-excess, inverse, quotient)
                                    : quotient;
  });
}

// Ties round to even, results saturate, and NaN becomes 0.
template <int kSize>
INFINI_OPS_INLINE Pack<uint8_t, kSize> AsInt8(const Pack<float, kSize>& pack) {
  return Pack<uint8_t, kSize>::From([&](int k) {
    // The sum is rounded to a whole number, which its last bits hold.
    constexpr float kShift = 0x1.8p23f;
    const float x = pack[k] == pack[k] ? pack[k] : 0;
    return BitCast<int>(fminf(fmaxf(x, -128), 127) + kShift);
  });
}

template <int kSize>
INFINI_OPS_INLINE Pack<uint8_t, kSize> Encoded(const Pack<float, kSize>& pack,
                                               Float8Format format) {
  if constexpr (vendor::kEncodesFloat8 && kSize > 1) {
    using Pairs = Pack<uint16_t, kSize / 2>;
    return BitCast<Pack<uint8_t, kSize>>(
        format.mantissa_bits == 3 ? Pairs::From([&](int k) {
          return vendor::EncodeFloat8<true>(pack[2 * k], pack[2 * k + 1]);
        })
                                  : Pairs::From([&](int k) {
                                      return vendor::EncodeFloat8<false>(
                                          pack[2 * k], pack[2 * k + 1]);
                                    }));
  } else {
    return Pack<uint8_t, kSize>::From(
        [&](int k) { return format.Encode(pack[k]); });
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_QUANTIZE_CUH_
