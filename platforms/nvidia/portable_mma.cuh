// platforms/gpu/mma.cuh with ldmatrix and mma.sync.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_MMA_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_MMA_CUH_

#include <cstdint>

#include "platforms/gpu/mma_fragment.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu::vendor {

template <int kCount, mma::Order kOrder, class T>
INFINI_OPS_INLINE void Mma(mma::Sums* sums, const mma::Operand& a, const T* b,
                           int pitch) {
  constexpr bool kAcross = kOrder == mma::Order::kAcrossK;
  // The four matrices go along K first.
  const int k = Lane() / 8 % 2 * 8, column = Lane() / 16 * 8;
  const uint32_t own =
      SharedAddress(b + Lane() % 8 * pitch +
                    (kAcross ? k * pitch + column : column * pitch + k));
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    uint32_t of_b[4];
    LoadMatrices<kAcross>(
        of_b, own + i * mma::kSide * (kAcross ? 1 : pitch) * sizeof(T));
    Mma<T>(sums[i], a.pairs, of_b[0], of_b[1]);
    Mma<T>(sums[i] + 4, a.pairs, of_b[2], of_b[3]);
  }
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_MMA_CUH_
