// mma.cuh without matrix instructions. A lane keeps a tile of sums in
// registers, and uses each element that it loads for a whole row or column of
// it.

#ifndef INFINI_OPS_PLATFORMS_GPU_PLAIN_MMA_CUH_
#define INFINI_OPS_PLATFORMS_GPU_PLAIN_MMA_CUH_

#include <cstdint>

#include "platforms/gpu/math.cuh"
#include "platforms/gpu/mma_fragment.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::vendor {

INFINI_OPS_INLINE float Exp2(float x) { return exp2f(x); }

template <int kCount, mma::Order kOrder, class T>
INFINI_OPS_INLINE void Mma(mma::Sums* sums, const mma::Operand& a, const T* b,
                           int pitch) {
  using Pair = Pack<T, 2>;
  // Each lane of a row in turn gives its part of K to the others.
#pragma unroll 1
  for (int part = 0; part < mma::kParts; ++part) {
    Pair of_a[mma::kLanePairs];
#pragma unroll
    for (int i = 0; i < mma::kLanePairs; ++i) {
      of_a[i] = BitCast<Pair>(
          ShuffleXor(a.pairs[i], (mma::Part() ^ part) * mma::kPartLanes));
    }
#pragma unroll
    for (int n = 0; n < kCount * mma::kLaneSize; ++n) {
      const int i = n % mma::kLaneSize;
      const int column = n / mma::kLaneSize * mma::kSide + mma::ColumnOf(i);
      float& sum = sums[n / mma::kLaneSize][i];
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int k = j / 2 * 8 + 2 * part;
        const float of_b =
            kOrder == mma::Order::kAlongK
                ? Pair::Load(b + column * pitch + k).template As<float>(j % 2)
                : Pair::Load(b + (k + j % 2) * pitch + column - i % 2)
                      .template As<float>(i % 2);
        const Pair pair = of_a[j / 2 * mma::kLaneRows + mma::WhichRow(i)];
        sum = MulAdd(pair.template As<float>(j % 2), of_b, sum);
      }
    }
  }
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_GPU_PLAIN_MMA_CUH_
