// platforms/gpu/mma.cuh with the MFMA instructions of AMD's gfx90a. They take
// subnormal operands for zero.

#ifndef INFINI_OPS_PLATFORMS_HYGON_MFMA_CUH_
#define INFINI_OPS_PLATFORMS_HYGON_MFMA_CUH_

#include <type_traits>

#include "platforms/gpu/mma_fragment.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::vendor {

INFINI_OPS_INLINE float Exp2(float x) { return exp2f(x); }

template <class T>
using Vector4 = T __attribute__((ext_vector_type(4)));

// A lane gives an MFMA four elements of each operand's line `lane % 16`. Of the
// result it gets the second operand's line `lane % 16` times four lines of the
// first, from `lane / 16 * 4` on. So `b` comes first, with its lines in the
// order of mma::ColumnOf.
template <int kCount, mma::Order kOrder, class T>
INFINI_OPS_INLINE void Mma(mma::Sums* sums, const mma::Operand& a, const T* b,
                           int pitch) {
  const int line = mma::ColumnOf(Lane() % 4, Lane() % mma::kSide / 4);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int column = i * mma::kSide + line;
    const auto of_b = kOrder == mma::Order::kAlongK
                          ? BitCast<Pack<T, 4>>(mma::Load([&](int, int k) {
                              return b + column * pitch + k;
                            }))
                          : Pack<T, 4>::From([&](int j) {
                              return b[mma::ColumnOf(j) * pitch + column];
                            });
    Vector4<float> own = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
    if constexpr (std::is_same_v<T, Float16>) {
      own = __builtin_amdgcn_mfma_f32_16x16x16f16(
          BitCast<Vector4<_Float16>>(of_b), BitCast<Vector4<_Float16>>(a), own,
          0, 0, 0);
    } else {
      own = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
          BitCast<Vector4<short>>(of_b), BitCast<Vector4<short>>(a), own, 0, 0,
          0);
    }
#pragma unroll
    for (int j = 0; j < mma::kLaneSize; ++j) sums[i][j] = own[j];
  }
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_HYGON_MFMA_CUH_
