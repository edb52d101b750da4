// Groups tokens by adapter, within the kernel that multiplies them.
//
// The batch is cut into windows. A block counts its window's tokens for each
// adapter, and from that finds the tokens of its own tile. This is a counting
// sort, of which each block does only the part that it needs.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/gpu/block_scan.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::lora {

inline constexpr int kThreads = 256, kWarps = kThreads / vendor::kWarpWidth;

// Some tokens of one adapter, in their order.
struct Tile {
  int count;        // 0 if the block has no tile.
  int64_t adapter;  // Negative for tokens that have none. Only in a shrink.
  uint32_t column_tile;
  const int64_t* tokens;  // In shared memory.
};

// The grid has a block for each tile that any mapping can have. The tiles that
// this mapping lacks come last.
template <int kHeight>
class TileScheduler {
  static constexpr int kEach = 4;  // Tokens of a thread.
  static constexpr int kWindow = kThreads * kEach;
  // Each thread has a bucket: an adapter, or this last one. More adapters than
  // that are taken in groups, each with tiles of its own.
  static constexpr int kNone = kThreads - 1;

 public:
  struct Shared {
    ScanStorage<kThreads> scan;
    int counts[kThreads];
    int64_t tokens[kHeight];
    int bucket, skipped;  // Of the tile, and that bucket's tokens before it.
  };

  TileScheduler(const LoraGemm& p, int64_t column_tiles) {
    const int64_t windows = DivideUp(p.tokens, kWindow);
    const int64_t groups = std::max<int64_t>(DivideUp(p.adapters, kNone), 1);
    const int64_t tokens = std::min<int64_t>(p.tokens, kWindow);
    const int64_t buckets = std::min<int64_t>(p.adapters, kNone) + 1;
    tiles_ = column_tiles * groups * windows *
             std::min(tokens, (tokens + buckets * (kHeight - 1)) / kHeight);
    if (tiles_ > INT32_MAX) return;
    column_tiles_ = Divisor(column_tiles);
    groups_ = Divisor(groups);
    windows_ = Divisor(windows);
  }

  int64_t tiles() const { return tiles_; }

  // Each tile gets a cluster of `splits` blocks.
  template <class... Parameters>
  Status Launch(int device, void (*kernel)(Parameters...), int splits,
                int shared_bytes, const Parameters&... parameters) const {
    if (tiles_ > INT32_MAX) {
      return InvalidArgument("the tokens and adapters must make at most ",
                             INT32_MAX, " tiles, got ", tiles_);
    }
    return LaunchWithShared(device, kernel, dim3(tiles_, splits), kThreads,
                            shared_bytes, parameters...);
  }

  // All threads call it. It waits for the earlier kernels.
  INFINI_OPS_INLINE Tile FindTile(const LoraGemm& p, Shared& shared) const {
    uint32_t index = blockIdx.x;  // In the end, among a window's tiles.
    const uint32_t column_tile = column_tiles_.Divide(index);
    const int64_t first_adapter = int64_t{groups_.Divide(index)} * kNone;
    const int64_t first_token =
        int64_t{windows_.Divide(index)} * kWindow + threadIdx.x * kEach;
    shared.counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) shared.bucket = -1;
    __syncthreads();
    vendor::GridDependencySync();
    auto buckets = Pack<int, kEach>::Filled(-1);
    if (first_token < p.tokens) {
      buckets = BucketsOf(p, first_token, first_adapter);
#pragma unroll
      for (int i = 0; i < kEach; ++i)
        if (buckets[i] >= 0) atomicAdd(&shared.counts[buckets[i]], 1);
    }
    __syncthreads();

    const int tiles = (shared.counts[threadIdx.x] + kHeight - 1u) / kHeight;
    const int tile =
        static_cast<int>(index) - ExclusiveScan(tiles, shared.scan);
    if (0 <= tile && tile < tiles) {
      shared.bucket = threadIdx.x;
      shared.skipped = tile * kHeight;
    }
    __syncthreads();
    const int bucket = shared.bucket;
    if (bucket < 0) return {};

    int own = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) own += buckets[i] == bucket;
    int row = ExclusiveScan(own, shared.scan) - shared.skipped;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const bool is_member = buckets[i] == bucket;
      if (is_member && 0 <= row && row < kHeight)
        shared.tokens[row] = first_token + i;
      row += is_member;
    }
    __syncthreads();
    const int rest = shared.counts[bucket] - shared.skipped;
    return {rest < kHeight ? rest : kHeight,
            bucket == kNone ? -1 : first_adapter + bucket, column_tile,
            shared.tokens};
  }

 private:
  // Negative for a token that is not this group's.
  static INFINI_OPS_INLINE Pack<int, kEach> BucketsOf(const LoraGemm& p,
                                                      int64_t first_token,
                                                      int64_t first_adapter) {
    const View1D from = p.mapping.From(first_token);
    const int64_t rest = p.tokens - first_token;
    const int count = rest < kEach ? rest : kEach;
    Pack<int64_t, kEach> ids;
    if (from.dtype == DataType::kInt32) {
      const auto narrow = LoadEach<int32_t, kEach>(from, count);
      ids = Pack<int64_t, kEach>::From([&](int i) { return narrow[i]; });
    } else {
      ids = LoadEach<int64_t, kEach>(from, count);
    }
    const int of_none = p.is_shrink && first_adapter == 0 ? kNone : -1;
    return Pack<int, kEach>::From([&](int i) {
      const uint64_t in_group = static_cast<uint64_t>(ids[i]) - first_adapter;
      const int of_adapter = in_group < kNone ? static_cast<int>(in_group) : -1;
      const int bucket = p.IsAdapter(ids[i]) ? of_adapter : of_none;
      return i < count ? bucket : -1;
    });
  }

  Divisor column_tiles_{}, groups_{}, windows_{};
  int64_t tiles_;
};

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_GPU_TILE_SCHEDULER_CUH_
