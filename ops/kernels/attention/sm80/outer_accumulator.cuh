// Two-level accumulation. A tensor core cuts each product off at about 2^-25 of
// the sum that it joins, so after one dominant key it would drop any number of
// small ones. Hence the sums start from zero again for each stretch of keys.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_OUTER_ACCUMULATOR_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_OUTER_ACCUMULATOR_CUH_

#include <type_traits>

#include "ops/kernels/attention/sm80/softmax.cuh"

namespace infini::ops::gpu {

// So many keys lose less than half of the last bit of `T`.
template <class T>
inline constexpr int kStretchKeys =
    std::is_same_v<T, vendor::Float16> ? 1 << 13 : 1 << 16;

// A thread's sums over the stretches that are done. They lie in local memory,
// as would any object that had them as a member.
template <int kSize>
class OuterAccumulator {
 public:
  INFINI_OPS_INLINE void Set(const OnlineSoftmax& softmax,
                             const Fragment<kSize>& sums) {
    float4* const quads = Quads();
    quads[kQuads] = {softmax.largest(0), softmax.largest(1), 0, 0};
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const float* from = sums.values + 4 * i;
      quads[i] = {from[0], from[1], from[2], from[3]};
    }
  }

  INFINI_OPS_INLINE void AddTo(const OnlineSoftmax& softmax,
                               Fragment<kSize>& sums) {
    const float4* const quads = Quads();
    const float4 largest = quads[kQuads];
    const float upper = vendor::Exp2(largest.x - OffsetFor(softmax.largest(0)));
    const float lower = vendor::Exp2(largest.y - OffsetFor(softmax.largest(1)));
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const float4 quad = quads[i];
      float* to = sums.values + 4 * i;
      to[0] = MulAdd(quad.x, upper, to[0]);
      to[1] = MulAdd(quad.y, upper, to[1]);
      to[2] = MulAdd(quad.z, lower, to[2]);
      to[3] = MulAdd(quad.w, lower, to[3]);
    }
  }

 private:
  static constexpr int kQuads = Fragment<kSize>::kCount / 4;

  // The index is 0. Not knowing that, the compiler gives the array no
  // registers.
  INFINI_OPS_INLINE float4* Quads() { return quads_ + blockIdx.z; }

  float4 quads_[kQuads + 1];  // The last has the rows' largest scores.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_OUTER_ACCUMULATOR_CUH_
