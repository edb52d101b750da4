#ifndef INFINI_OPS_PLATFORMS_GPU_FLOAT8_PAIR_CUH_
#define INFINI_OPS_PLATFORMS_GPU_FLOAT8_PAIR_CUH_

#include <cstdint>

#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// Widens the float8 in bytes 1 and 3 of `codes`, by way of float16. That takes
// a third of the instructions of Float8Format::Decode.
INFINI_OPS_INLINE float2 WidenFloat8Pair(uint32_t codes, bool is_e4m3) {
  constexpr uint32_t kSigns = 0x80008000;
  const uint32_t sizes = codes & 0x7F007F00;
  // The largest size of e4m3 is NaN. It alone carries into the sign's place.
  const uint32_t nans = (sizes + 0x01000100) & kSigns;
  const auto halves = BitCast<Pack<vendor::Float16, 2>>(
      (codes & kSigns) | (is_e4m3 ? (sizes | nans) >> 1 : sizes));
  const float factor = is_e4m3 ? 256 : 1;  // The exponents' biases differ.
  return {factor * CastTo<float>(halves[0]), factor * CastTo<float>(halves[1])};
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_FLOAT8_PAIR_CUH_
