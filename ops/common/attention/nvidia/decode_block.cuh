#ifndef INFINI_OPS_OPS_COMMON_ATTENTION_NVIDIA_DECODE_BLOCK_CUH_
#define INFINI_OPS_OPS_COMMON_ATTENTION_NVIDIA_DECODE_BLOCK_CUH_

#include "ops/common/attention/nvidia/partial.cuh"
#include "ops/common/attention/nvidia/problem.cuh"
#include "ops/common/attention/nvidia/warp_rows.cuh"

namespace infini::ops::gpu {

// The shared memory of a block that attends with a tile of 16 rows. Its warps
// take 16 keys each in turn, through stages of their own, so they only meet at
// the start and the end.
template <class T, int kSize>
class DecodeBlock {
 public:
  // The stages take up to 64 KiB, so that an H100 holds three blocks.
  static constexpr int kWarps = kSize <= 128 ? 4 : 2;
  static constexpr int kStages = kSize == 64 ? 4 : 2;
  static constexpr int kPerProcessor = 3;
  static constexpr int kThreads = kWarps * vendor::kWarpWidth;

  // Attends to the keys from `begin` up to `end`. Writes to `partial`, or if
  // that is null, the tile's results.
  INFINI_OPS_INLINE void Attend(const Problem& problem, const Tile& tile,
                                int begin, int end, Partial<kSize>* partial) {
    const int warp = threadIdx.x / vendor::kWarpWidth;
    if (warp == 0) {
      queries_.template Gather<kMmaRows>(
          0, problem.RowIn(problem.q, tile, Lane()), problem.head_size);
    }
    vendor::CommitCopies();
    AttendInWarp(problem, tile, begin + warp * kKeys, end, warps_[warp]);
    __syncthreads();
    for (int row = warp; row < tile.rows; row += kWarps) {
      MergedRow<kSize> merged(warps_[0].partial, row);
      merged.template Merge<kWarps>(row, kWarps - 1, [&](int i) -> auto& {
        return warps_[i + 1].partial;
      });
      if (partial) {
        merged.Store(*partial, row);
      } else {
        merged.template Finish<T>(problem, tile, row);
      }
    }
    __syncthreads();
  }

 private:
  static constexpr int kKeys = 16;
  static constexpr int kStride = kWarps * kKeys;

  struct Stage {
    SharedRows<kKeys, kSize> keys;
    SharedRows<kKeys, kSize> values;
  };

  union OfWarp {
    Stage stages[kStages];
    Partial<kSize> partial;
  };

  INFINI_OPS_INLINE void AttendInWarp(const Problem& problem, const Tile& tile,
                                      int begin, int end, OfWarp& own) {
    const auto place_in = [&](int key) {
      return problem.PlaceOf(tile, key + Lane() % kKeys);
    };
    // A step past the end commits an empty group, which keeps the count.
    const auto fill = [&](Stage& stage, int key, KeyPlace place) {
      if (key < end) {
        stage.keys.template Gather<kKeys>(0, KeyIn(problem.k, tile, place),
                                          problem.head_size);
        stage.values.template Gather<kKeys>(0, KeyIn(problem.v, tile, place),
                                            problem.value_size);
      }
      vendor::CommitCopies();
    };
#pragma unroll 1
    for (int i = 0, key = begin; i < kStages; ++i, key += kStride)
      fill(own.stages[i], key, place_in(key));
    WarpRows<T, kSize, kKeys> rows(problem, tile, 0);
    vendor::AwaitCopies<kStages>();
    __syncthreads();

    for (int i = 0, key = begin; key < end; ++i, key += kStride) {
      Stage& stage = own.stages[i % kStages];
      // The page table is read while the stage is still on its way.
      const int later_key = key + kStages * kStride;
      const KeyPlace later = place_in(later_key);
      vendor::AwaitCopies<kStages - 1>();
      __syncwarp();
      rows.WeighKeys(queries_, stage.keys, key);
      rows.AddValues(stage.values);
      __syncwarp();
      fill(stage, later_key, later);
    }
    own.partial.Set(rows.softmax(), rows.sums());
  }

  SharedRows<kMmaRows, kSize> queries_;
  OfWarp warps_[kWarps];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_COMMON_ATTENTION_NVIDIA_DECODE_BLOCK_CUH_
