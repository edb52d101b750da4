// A TileScheduler for decode batches. A window has a token for each lane, so a
// warp groups it in a few instructions.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_SM80_WARP_SCHEDULER_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_SM80_WARP_SCHEDULER_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/lora/gpu/tile_scheduler.cuh"
#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu::lora {

template <int kHeight>
class WarpScheduler : public TileGrid {
 public:
  static constexpr int kWindow = vendor::kWarpWidth;

  struct alignas(kPackBytes) Shared {
    int64_t tokens[kHeight];
  };

  WarpScheduler(const LoraGemm& p, int64_t column_tiles)
      : TileGrid(column_tiles, DivideUp(p.tokens, kWindow),
                 std::min<int64_t>(p.tokens, kWindow), p.adapters + 1,
                 kHeight) {}

  INFINI_OPS_INLINE Tile FindTile(const LoraGemm& p, Shared& shared) const {
    const Place place = OwnPlace();
    const uint32_t token = place.part * kWindow + Lane();
    const bool is_token = token < p.tokens;
    vendor::GridDependencySync();
    int64_t adapter = is_token ? IndexAt(p.mapping, token) : -1;
    if (!p.IsAdapter(adapter)) adapter = -1;
    const bool has_tile = is_token && (p.is_shrink || adapter >= 0);

    // A tile's first token leads it.
    const uint32_t below = (1u << Lane()) - 1;
    const int peers = __popc(__match_any_sync(~0u, adapter) & below);
    const bool leads = has_tile && peers % kHeight == 0;
    const int earlier = __popc(vendor::Ballot(leads) & below);
    const int leader =
        __ffs(vendor::Ballot(leads && earlier == place.tile)) - 1;
    if (leader < 0) return {};
    const int64_t chosen = vendor::Shuffle(adapter, leader);
    const unsigned row = peers - vendor::Shuffle(peers, leader);
    const bool is_member = is_token && adapter == chosen && row < kHeight;
    if (is_member && threadIdx.x < kWindow) shared.tokens[row] = token;
    const int count = __popc(vendor::Ballot(is_member));
    __syncthreads();
    return {count, chosen, place.column_tile, shared.tokens};
  }
};

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_SM80_WARP_SCHEDULER_CUH_
