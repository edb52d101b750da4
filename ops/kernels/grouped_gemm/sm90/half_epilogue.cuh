// The persistent GEMM's epilogue for results of a half type that need no other
// sum. They are rounded before they are transposed, so a pass through shared
// memory takes twice the rows. With a short K, most of a tile's time is here.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_HALF_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_HALF_EPILOGUE_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::persistent {

template <class Mainloop, class T>
class HalfEpilogue {
  using Sums = Accumulators<Mainloop>;

 public:
  INFINI_OPS_INLINE HalfEpilogue(const Consumer& c, const TileInfo& info)
      : c_(c),
        info_(info),
        lines_(reinterpret_cast<char*>(c.shared.sums[c.warp / 4])) {
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const int column =
          c.warp * 16 + ColumnInWarp<Mainloop>(which, /*is_gated=*/false);
      factors_[which] = info.column_factors[column];
      biases_[which] = info.biases[column];
    }
  }

  INFINI_OPS_INLINE void Run(const Sums& sums, int count) const {
#pragma unroll
    for (int top = 0; top < Mainloop::kHeight; top += kRows) {
      if (top >= count) return;
      c_.SyncWarpgroup();
#pragma unroll
      for (int i = 0; i < kRows; i += 16) Stage(sums, top, i);
      c_.SyncWarpgroup();
      Write(top);
    }
  }

 private:
  static constexpr int kRows = 2 * kStagedRows, kLineBytes = 128;

  // Eight lines have the same pack in different banks.
  INFINI_OPS_INLINE char* At(int top, int line, int pack) const {
    return lines_ + (top + line) * kLineBytes + (pack ^ line % 8) * kPackBytes;
  }

  // Rounds the 16 rows from `top + first` on.
  INFINI_OPS_INLINE void Stage(const Sums& sums, int top, int first) const {
    uint32_t pairs[4];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int group = top + first + 8 * half, own = Lane() % 4 * 2;
      float results[2][2];  // By row and column.
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        results[i % 2][i / 2] =
            RowFactors::Of<Mainloop>(c_, info_, group + own + i % 2)
                .Apply(sums[group / 2 + i], factors_[i / 2], biases_[i / 2]);
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if constexpr (Mainloop::kIsPacked) {  // The columns are neighbours.
          WriteAt(At(first + 8 * half, own + i, c_.warp % 4 * 2 + Lane() / 16) +
                      Lane() / 4 % 4 * 4,
                  vendor::RoundPair<T>(results[i][0], results[i][1]));
        } else {
          pairs[2 * half + i] =
              vendor::RoundPair<T>(results[0][i], results[1][i]);
        }
      }
    }
    if constexpr (!Mainloop::kIsPacked) {
      const uint32_t to =
          vendor::SharedAddress(At(first, Lane() / 16 * 8 + Lane() % 8,
                                   c_.warp % 4 * 2 + Lane() / 8 % 2));
      vendor::StoreTransposedMatrices(to, pairs);
    }
  }

  // Eight threads write a row.
  INFINI_OPS_INLINE void Write(int top) const {
    const View2D& out = c_.p.out.outer;
    const int line = c_.warp % 4 * 4 + Lane() / 8;
    const int column =
        info_.left + c_.warp / 4 * (kColumns / 2) + Lane() % 8 * 8;
    char* const first = out.first.data + column * sizeof(T);
    int rows[kRows / 16];
    Pack<uint32_t> packs[kRows / 16];
#pragma unroll
    for (int i = 0; i < kRows / 16; ++i) {
      rows[i] =
          top + 16 * i < c_.plan.height ? info_.rows[top + 16 * i + line] : -1;
      packs[i] = Pack<uint32_t>::Load(At(16 * i, line, Lane() % 8));
    }
#pragma unroll
    for (int i = 0; i < kRows / 16; ++i) {
      if (rows[i] >= 0 && column < static_cast<int>(c_.p.n))
        packs[i].Store(first + int64_t{rows[i]} * static_cast<int>(out.stride));
    }
  }

  const Consumer& c_;
  const TileInfo& info_;
  char* const lines_;
  float factors_[2], biases_[2];
};

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_HALF_EPILOGUE_CUH_
