// Groups tokens by adapter, within the kernel that multiplies them.
//
// The batch is cut into windows. A block counts its window's tokens for each
// adapter, and from that finds the tokens of its own tile. This is a counting
// sort, of which each block does only the part that it needs.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_

#include <algorithm>
#include <cstdint>
#include <cstdlib>  // KNOB
#include <type_traits>

#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::lora {

inline int Knob(const char* name, int otherwise) {  // KNOB
  const char* text = getenv(name);                  // KNOB
  return text ? atoi(text) : otherwise;             // KNOB
}  // KNOB

// Some tokens of one adapter, in their order.
struct Tile {
  int64_t adapter;  // Negative for tokens that have none. Only in a shrink.
  int64_t column_tile;
  const int64_t* tokens;  // In shared memory.
  int count;
};

template <int kHeight>
class TileScheduler {
  static constexpr int kEach = 4;  // Tokens of a thread.

 public:
  static constexpr int kThreads = 256;

  struct alignas(kPackBytes) Shared {
    int64_t tokens[kHeight];
    int counts[kThreads];
    int sums_of_warps[kThreads / vendor::kWarpWidth];
    int bucket, skipped;  // Of the tile, and that bucket's tokens before it.
  };

  TileScheduler(const LoraGemm& p, int64_t column_tiles)
      : column_tiles_(column_tiles),
        groups_(std::max<int64_t>(DivideUp(p.adapters, kNone), 1)),
        parts_(DivideUp(p.tokens, kWindow) * groups_) {
    const int64_t tokens = std::min<int64_t>(p.tokens, kWindow);
    const int64_t buckets = std::min<int64_t>(p.adapters, kNone) + 1;
    tiles_ = column_tiles * parts_ *
             std::min(tokens, (tokens + buckets * (kHeight - 1)) / kHeight);
  }

  // The most that any mapping has. Those that this one lacks come last.
  int64_t tiles() const { return tiles_; }

  // All threads call `run(tile)` for each of the block's tiles.
  template <class Run>
  INFINI_OPS_INLINE void ForEachTile(const LoraGemm& p, Shared& shared,
                                     Run run) const {
    for (int64_t i = blockIdx.x; i < tiles_; i += gridDim.x) {
      const int64_t row = i / column_tiles_, part = row % parts_;
      const int64_t first_adapter = part % groups_ * kNone;
      const int count = FindTokens(p, part / groups_ * kWindow, first_adapter,
                                   row / parts_, shared);
      if (count > 0) {
        run(Tile{shared.bucket == kNone ? -1 : first_adapter + shared.bucket,
                 i % column_tiles_, shared.tokens, count});
      }
      __syncthreads();
    }
  }

 private:
  static constexpr int kWindow = kThreads * kEach;
  // Each thread has a bucket: one of a group of adapters, or this last one.
  static constexpr int kNone = kThreads - 1;

  // Returns the sum of the earlier threads' values.
  static INFINI_OPS_INLINE int ExclusiveScan(int value, Shared& shared) {
    const int warp = threadIdx.x / vendor::kWarpWidth;
    int sum = value;
#pragma unroll
    for (int distance = 1; distance < vendor::kWarpWidth; distance *= 2) {
      const int below = vendor::ShuffleUp(sum, distance);
      if (Lane() >= distance) sum += below;
    }
    if (Lane() == vendor::kWarpWidth - 1) shared.sums_of_warps[warp] = sum;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kThreads / vendor::kWarpWidth; ++i)
      sum += i < warp ? shared.sums_of_warps[i] : 0;
    return sum - value;
  }

  // Negative for a token that is not this group's.
  static INFINI_OPS_INLINE Pack<int, kEach> BucketsOf(const LoraGemm& p,
                                                      int64_t first_token,
                                                      int64_t first_adapter) {
    const View1D from = p.mapping.From(first_token);
    const int64_t count = p.tokens - first_token;
    Pack<int64_t, kEach> ids;
    if (from.dtype == DataType::kInt32) {
      const auto narrow = LoadFirst<int32_t, kEach>(from, count);
      ids = Pack<int64_t, kEach>::From([&](int i) { return narrow[i]; });
    } else {
      ids = LoadFirst<int64_t, kEach>(from, count);
    }
    return Pack<int, kEach>::From([&](int i) -> int {
      if (i >= count) return -1;
      if (!p.IsAdapter(ids[i]))
        return p.is_shrink && first_adapter == 0 ? kNone : -1;
      const int64_t bucket = ids[i] - first_adapter;
      return 0 <= bucket && bucket < kNone ? bucket : -1;
    });
  }

  // Fills `shared` for one of a window's tiles, and returns how many tokens
  // that has.
  static INFINI_OPS_INLINE int FindTokens(const LoraGemm& p, int64_t window,
                                          int64_t first_adapter, int tile,
                                          Shared& shared) {
    const int64_t first_token = window + threadIdx.x * kEach;
    shared.counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) shared.bucket = -1;
    vendor::GridDependencySync();
    const auto buckets = BucketsOf(p, first_token, first_adapter);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      if (buckets[i] >= 0) atomicAdd(&shared.counts[buckets[i]], 1);
    __syncthreads();

    const int tiles = (shared.counts[threadIdx.x] + kHeight - 1) / kHeight;
    tile -= ExclusiveScan(tiles, shared);
    if (0 <= tile && tile < tiles) {
      shared.bucket = threadIdx.x;
      shared.skipped = tile * kHeight;
    }
    __syncthreads();
    const int bucket = shared.bucket;
    if (bucket < 0) return 0;

    int own = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) own += buckets[i] == bucket;
    int place = ExclusiveScan(own, shared) - shared.skipped;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      if (buckets[i] != bucket) continue;
      if (0 <= place && place < kHeight) shared.tokens[place] = first_token + i;
      ++place;
    }
    __syncthreads();
    const int rest = shared.counts[bucket] - shared.skipped;
    return rest < kHeight ? rest : kHeight;
  }

  int64_t column_tiles_;
  int64_t groups_;
  int64_t parts_;  // A part is a window's tokens, of one group of adapters.
  int64_t tiles_;
};

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_
