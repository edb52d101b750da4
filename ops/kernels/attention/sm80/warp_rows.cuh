#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_WARP_ROWS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_WARP_ROWS_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/outer_accumulator.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "ops/kernels/attention/sm80/softmax.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// The attention of `kBands` times 16 rows, by one warp with mma.sync. It takes
// `kKeys` at a step. Two bands read shared memory half as often for a product.
template <class T, int kSize, int kKeys, int kBands = 1>
class WarpRows {
 public:
  using Keys = SharedRows<kKeys, kSize>;

  INFINI_OPS_INLINE WarpRows(const Problem& problem, const Tile& tile,
                             int first_row,
                             OuterAccumulator<kSize> (&earlier)[kBands])
      : problem_(problem), first_row_(first_row), earlier_(earlier) {
#pragma unroll
    for (int band = 0; band < kBands; ++band)
      softmax_[band].Begin(problem, tile, first_row + band * kMmaRows);
  }

  template <int kRows>
  INFINI_OPS_INLINE void WeighKeys(const SharedRows<kRows, kSize>& queries,
                                   const Keys& keys, int first_key) {
    Fragment<kKeys> scores[kBands] = {};
#pragma unroll
    for (int column = 0; column < kSize; column += 16) {
      uint32_t q[kBands][4], k[4];
#pragma unroll
      for (int band = 0; band < kBands; ++band)
        queries.Load(q[band], first_row_ + band * kMmaRows, column);
#pragma unroll
      for (int key = 0; key < kKeys; key += 16) {
        keys.Load(k, key, column);
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          vendor::Mma<T>(scores[band].From(key), q[band], k[0], k[2]);
          vendor::Mma<T>(scores[band].From(key + 8), q[band], k[1], k[3]);
        }
      }
    }
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      float shrink[2];
      softmax_[band].template Weigh<T>(problem_, first_key, scores[band],
                                       shrink);
      scores[band].template Round<T>(weights_[band]);
      sums_[band].Scale(shrink);
    }
  }

  INFINI_OPS_INLINE void AddValues(const Keys& values) {
#pragma unroll
    for (int key = 0; key < kKeys; key += 16) {
#pragma unroll
      for (int column = 0; column < kSize; column += 16) {
        uint32_t v[4];
        values.template Load</*kTransposed=*/true>(v, key, column);
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          const auto& weights = weights_[band][key / 16];
          vendor::Mma<T>(sums_[band].From(column), weights, v[0], v[1]);
          vendor::Mma<T>(sums_[band].From(column + 8), weights, v[2], v[3]);
        }
      }
    }
    if (__builtin_expect(++steps_ % kStretch == 0, false)) EndStretch();
  }

  // Follows the last step, and makes the sums whole.
  INFINI_OPS_INLINE void End() {
    if (steps_ < kStretch) return;
#pragma unroll
    for (int band = 0; band < kBands; ++band)
      earlier_[band].AddTo(softmax_[band], sums_[band]);
  }

  // Writes the results, over the warp's own rows of `queries`.
  template <int kRows>
  INFINI_OPS_INLINE void Finish(const Tile& tile,
                                SharedRows<kRows, kSize>& queries) const {
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      softmax_[band].template Finish<T>(
          problem_, tile, first_row_ + band * kMmaRows, sums_[band], queries);
    }
  }

  // Of the first band.
  INFINI_OPS_INLINE const OnlineSoftmax& softmax() const { return softmax_[0]; }
  INFINI_OPS_INLINE const Fragment<kSize>& sums() const { return sums_[0]; }

 private:
  static constexpr unsigned kStretch = kStretchKeys<T> / kKeys;

  INFINI_OPS_INLINE void EndStretch() {
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      if (steps_ > kStretch) earlier_[band].AddTo(softmax_[band], sums_[band]);
      earlier_[band].Set(softmax_[band], sums_[band]);
      sums_[band] = {};
    }
  }

  const Problem& problem_;
  int first_row_;
  OuterAccumulator<kSize> (&earlier_)[kBands];
  unsigned steps_ = 0;
  OnlineSoftmax softmax_[kBands];
  uint32_t weights_[kBands][kKeys / 16][4];
  Fragment<kSize> sums_[kBands] = {};
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_WARP_ROWS_CUH_
