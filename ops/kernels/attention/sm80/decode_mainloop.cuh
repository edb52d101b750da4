// The mainloop of split-KV decode.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_

#include <algorithm>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/split_kv_merge.cuh"
#include "ops/kernels/attention/sm80/warp_rows.cuh"

namespace infini::ops::gpu {

inline constexpr int kMaxDecodeWarps = 8;  // Of all the teams in a block.

// The shared memory of a team: the warps along x, which attend with a tile of
// 16 rows. They take a few keys each in turn, through stages of their own, so
// they only meet at the start and the end. The teams of a block meet there too.
template <class T, int kSize>
class DecodeTeam {
 public:
  static int WarpsOn(vendor::DeviceProperties properties, int teams) {
    // A team's stages. More bytes in flight make an H100's memory slower.
    constexpr int kAlone = (kSize == 128 ? 96 : 128) << 10, kInAPair = 64 << 10;
    static_assert(2 * kInAPair / sizeof(OfWarp) <= kMaxDecodeWarps);
    const int wanted = teams == 1 ? kAlone : kInAPair;
    const int room = properties.MaxSharedBytes() / teams - SizeFor(0);
    return std::min(wanted, room) / sizeof(OfWarp);
  }

  static constexpr int SizeFor(int warps) {
    return sizeof(DecodeTeam) - (kMaxDecodeWarps - warps) * sizeof(OfWarp);
  }

  static INFINI_OPS_INLINE DecodeTeam& Own() {
    char* first = &vendor::DynamicShared<char>();
    return *reinterpret_cast<DecodeTeam*>(first +
                                          threadIdx.y * SizeFor(Warps()));
  }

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
    for (int row = warp; row < tile.rows; row += Warps()) {
      MergedRow<kSize> merged(warps_[0].partial, row);
      merged.template Merge<kMaxDecodeWarps>(
          row, Warps() - 1,
          [&](int i) -> auto& { return warps_[i + 1].partial; });
      if (partial) {
        merged.Store(*partial, row);
      } else {
        merged.template Finish<T>(problem, tile, row);
      }
    }
    __syncthreads();
  }

 private:
  static constexpr int kKeys = kSize == 64 ? 32 : 16;
  static constexpr int kStages = 2;

  struct Stage {
    SharedRows<kKeys, kSize> keys;
    SharedRows<kKeys, kSize> values;
  };

  union OfWarp {
    Stage stages[kStages];
    Partial<kSize> partial;
  };

  static INFINI_OPS_INLINE int Warps() {
    return blockDim.x / vendor::kWarpWidth;
  }

  INFINI_OPS_INLINE void AttendInWarp(const Problem& problem, const Tile& tile,
                                      int begin, int end, OfWarp& own) {
    const int stride = Warps() * kKeys;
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
    for (int i = 0, key = begin; i < kStages; ++i, key += stride)
      fill(own.stages[i], key, place_in(key));
    OuterAccumulator<kSize> earlier[1];
    WarpRows<T, kSize, kKeys> rows(problem, tile, 0, earlier);
    vendor::AwaitCopies<kStages>();
    __syncthreads();

    for (int i = 0, key = begin; key < end; ++i, key += stride) {
      Stage& stage = own.stages[i % kStages];
      // The page table is read while the stage is still on its way.
      const int later_key = key + kStages * stride;
      const KeyPlace later = place_in(later_key);
      vendor::AwaitCopies<kStages - 1>();
      __syncwarp();
      rows.WeighKeys(queries_, stage.keys, key);
      rows.AddValues(stage.values);
      __syncwarp();
      fill(stage, later_key, later);
    }
    rows.End();
    own.partial.Set(rows.softmax(), rows.sums());
  }

  SharedRows<kMmaRows, kSize> queries_;
  OfWarp warps_[kMaxDecodeWarps];  // Only those of the team's warps exist.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_DECODE_MAINLOOP_CUH_
