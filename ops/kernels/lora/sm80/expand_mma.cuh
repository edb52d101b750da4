// The ways in which tensor cores multiply inputs by weights of a half type. An
// input of another type is split into terms, and so is not rounded to theirs.
//
// A way takes 16 tokens and a chunk of 32 along K in `kSteps` MMAs. Each lane
// has 8 neighbours along K: that shuffles K, but alike for both operands.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_SM80_EXPAND_MMA_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_SM80_EXPAND_MMA_CUH_

#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu::lora {

inline constexpr int kDepth = 8;  // Of a lane, in a chunk.

using LaneInputs = float[2][kDepth];  // Of tokens `lane / 4` and 8 further.
using Fragment = uint32_t[4];

// Takes the leading `kBits` off `x`, and returns them. It leaves a rest of the
// same sign, and never zero, which an infinite weight would turn into NaN.
template <int kBits>
INFINI_OPS_INLINE float TakeTerm(float& x) {
  constexpr uint32_t kMask = ~0u << (24 - kBits);
  const float term =
      x == 0 ? x : BitCast<float>((BitCast<uint32_t>(x) - 1) & kMask);
  x -= term;
  return term;
}

// One term for inputs of type T, or three bfloat16 terms, which hold a float32.
template <class Weight, int kTerms>
struct HalfMma {
  using T = Weight;
  static constexpr int kSteps = 2 * kTerms;

  static INFINI_OPS_INLINE void Split(LaneInputs& x, Fragment (&to)[kSteps]) {
#pragma unroll
    for (int n = 0; n < 4 * kSteps; ++n) {
      float* const pair = &x[n % 2][n % 8 / 2 * 2];
      to[n / 4][n % 4] = n / 8 == kTerms - 1
                             ? vendor::RoundPair<T>(pair[0], pair[1])
                             : vendor::RoundPair<T>(TakeTerm<8>(pair[0]),
                                                    TakeTerm<8>(pair[1]));
    }
  }

  static INFINI_OPS_INLINE void Step(int step, const Fragment& inputs,
                                     Pack<T> weights, float* sums) {
    const auto pairs = BitCast<Pack<uint32_t>>(weights);
    vendor::Mma<T>(sums, inputs, pairs[step % 2 * 2], pairs[step % 2 * 2 + 1]);
  }
};

// float16 lacks the range for such terms. TF32 holds its weights, and two terms
// hold a float32 within 2 ulp.
struct Tf32Mma {
  using T = vendor::Float16;
  static constexpr int kSteps = kDepth;

  static INFINI_OPS_INLINE void Split(LaneInputs& x, Fragment (&to)[kSteps]) {
#pragma unroll
    for (int n = 0; n < 2 * kDepth; ++n) {
      float& value = x[n % 2][n / 2];
      to[n / 4 * 2][n % 4] = BitCast<uint32_t>(TakeTerm<11>(value));
      to[n / 4 * 2 + 1][n % 4] = vendor::RoundToTf32(value);
    }
  }

  static INFINI_OPS_INLINE void Step(int step, const Fragment& inputs,
                                     Pack<T> weights, float* sums) {
    vendor::MmaTf32(sums, inputs, CastTo<float>(weights[step / 2 * 2]),
                    CastTo<float>(weights[step / 2 * 2 + 1]));
  }
};

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_SM80_EXPAND_MMA_CUH_
