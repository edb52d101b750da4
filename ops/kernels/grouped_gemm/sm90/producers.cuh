// The warps that load the persistent GEMM's operands. The two have pipelines of
// their own, since a stage of packed weights serves several steps.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PRODUCERS_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PRODUCERS_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/sm90/tile_scheduler.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu::persistent {

// The panel of packed weights that a consumer warp takes. Where gates come
// first, two warps of a warpgroup have gates, and two what those scale.
INFINI_OPS_INLINE int PanelOf(const GroupedGemm& p, int left, int warp) {
  const int panels = static_cast<int>(p.n) / kPanelRows;
  const int panel = p.gate.has_halves()
                        ? left / (2 * kPanelRows) + warp / 4 * 2 + warp % 2 +
                              warp / 2 % 2 * (panels / 2)
                        : left / kPanelRows + warp;
  return min(panel, panels - 1);
}

// A lane loads each panel.
INFINI_OPS_INLINE void LoadPackedWeights(const GroupedGemm& p, const Plan& plan,
                                         Shared& shared) {
  const int room = plan.weights.bytes / kPanels;
  const int all = p.packed.tiles * p.packed.layout.tile_bytes();
  const int shift = __ffs(plan.steps_per_stage) - 1;
  const int first = (plan.first_step() >> shift) * room;
  const int end = min(all, (((plan.end_step() - 1) >> shift) + 1) * room);
  const auto policy = vendor::CachePolicy::Of(plan.reads_once);
  Cursor weights(shared.weights, plan.weights.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const char* const panel =
        p.packed.data + tile.expert * p.packed.expert_stride +
        int64_t{PanelOf(p, tile.left, Lane() % kPanels)} * all;
#pragma unroll 1
    for (int at = first; at < end; at += room) {
      const int stage = weights.AwaitEmpty(), bytes = min(room, end - at);
      vendor::Barrier& filled = shared.weights.filled[stage];
      if (Lane() == 0) filled.ArriveAndExpect(kPanels * bytes);
      __syncwarp();
      if (Lane() >= kPanels) continue;
      vendor::TmaLoad(
          vendor::SharedAddress(StageAt(shared, plan.weights, stage)) +
              Lane() * room,
          panel + at, bytes, filled, policy);
    }
  });
}

INFINI_OPS_INLINE void LoadPlainWeights(const GroupedGemm& p, const Plan& plan,
                                        Shared& shared) {
  constexpr int kBoxBytes = kColumns / 2 * kStepBytes;
  if (Lane() > 0) return;
  const int first = plan.first_step(), end = plan.end_step();
  const int group_columns = p.gate.defined() ? 2 * kGroupRows : kGroupRows;
  const int box_groups = kColumns / 2 / group_columns;
  const auto policy = vendor::CachePolicy::Of(plan.reads_once);
  Cursor weights(shared.weights, plan.weights.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const int first_group = static_cast<int>(tile.left) / group_columns;
    // A box past the last column would only cost its zero fill.
    const int boxes = tile.left + kColumns / 2 < p.n ? plan.warpgroups : 1;
#pragma unroll 1
    for (int step = first; step < end; ++step) {
      const int stage = weights.AwaitEmpty();
      vendor::Barrier& filled = shared.weights.filled[stage];
      const uint32_t to =
          vendor::SharedAddress(StageAt(shared, plan.weights, stage));
      filled.ArriveAndExpect(boxes * kBoxBytes);
#pragma unroll
      for (int box = 0; box < 2; ++box) {
        if (box == boxes) break;
        const int corner[] = {step * kStepBytes / 2, 0, 0,
                              first_group + box * box_groups,
                              static_cast<int>(tile.expert)};
        vendor::TmaLoad(to + box * kBoxBytes, plan.weight_map, corner, filled,
                        policy);
      }
    }
  });
}

INFINI_OPS_INLINE void LoadInputs(const GroupedGemm& p, const Plan& plan,
                                  Shared& shared) {
  if (Lane() > 0) return;
  const int first = plan.first_step(), end = plan.end_step();
  Cursor inputs(shared.inputs, plan.inputs.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const bool is_tail = tile.first_slot == plan.tail_slot;
    const vendor::TensorMap& map = is_tail ? plan.tail_map : plan.input_map;
    const int rows = is_tail ? p.row_map.rows - plan.tail_slot : plan.height;
#pragma unroll 1
    for (int step = first; step < end; ++step) {
      const int stage = inputs.AwaitEmpty();
      vendor::Barrier& filled = shared.inputs.filled[stage];
      filled.ArriveAndExpect(rows * kStepBytes);
      vendor::TmaLoad(
          vendor::SharedAddress(StageAt(shared, plan.inputs, stage)), map,
          step * kStepBytes / 2, tile.first_slot, 0, 0, filled);
    }
  });
}

// Rows that do not follow each other come by cp.async. Eight lanes copy each.
// As in FlashMLA, the barrier that they complete needs no proxy fence.
INFINI_OPS_INLINE void GatherInputs(const GroupedGemm& p, const Plan& plan,
                                    Shared& shared) {
  const int first = plan.first_step(), end = plan.end_step();
  const int line = threadIdx.x % kInputThreads / 8, pack = threadIdx.x % 8;
  const int packs = p.k * p.input.first.stride / kPackBytes;
  Cursor inputs(shared.inputs, plan.inputs.count);
  ForEachTileInfo(shared, [&](const TileInfo& info, int count) {
    WithHeight(count, [&](auto height) {
      constexpr int kAtOnce = height < 128 ? height : 128;
#pragma unroll 1
      for (int step = first; step < end; ++step) {
        const int stage = inputs.AwaitEmpty(), place = step * 8 + pack;
        const auto* const from =
            reinterpret_cast<const uint4*>(p.input.first.data) + place;
        const uint32_t to =
            vendor::SharedAddress(StageAt(shared, plan.inputs, stage)) +
            line * kStepBytes + (pack ^ line) * kPackBytes;
#pragma unroll
        for (int top = 0; top < height; top += kAtOnce) {
          Pack<int> starts[kAtOnce / 32];
#pragma unroll
          for (int i = 0; i < kAtOnce / 32; ++i)
            starts[i] =
                Pack<int>::Load(&info.input_packs[top + 32 * i + 4 * line]);
#pragma unroll
          for (int i = 0; i < kAtOnce / 8; ++i) {
            const int start = starts[i / 4][i % 4];
            vendor::CopyAsync(to + (top + 8 * i) * kStepBytes, from + start,
                              start >= 0 && place < packs);
          }
        }
        shared.inputs.filled[stage].ArriveAfterCopies();
      }
    });
  });
  vendor::CommitCopies();
  vendor::AwaitCopies<0>();
}

// Each four that a consumer's lane takes lie together.
INFINI_OPS_INLINE void LoadBlockScales(const GroupedGemm& p, const Plan& plan,
                                       Shared& shared) {
  const int first = plan.first_step(), end = plan.end_step();
  Cursor inputs(shared.inputs, plan.inputs.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const int top = Lane() / 4 * 16 + Lane() % 4 * 2;
#pragma unroll 1
    for (int step = first; step < end; ++step) {
      const float of_weights = p.block_scales.OfWeight(tile.left, step);
      const auto scales = Pack<float>::From([&](int i) {
        const int row = min(top + i / 2 * 8 + i % 2, tile.count - 1);
        return p.block_scales.OfInput(tile.first_slot + row, step) * of_weights;
      });
      const int stage = inputs.AwaitEmpty();
      scales.Store(ScalesIn(StageAt(shared, plan.inputs, stage), plan) +
                   4 * Lane());
      shared.inputs.filled[stage].Arrive();
    }
  });
}

// The arrivals that fill a stage of inputs.
INFINI_OPS_INLINE int InputWriters(const GroupedGemm& p, const Plan& plan) {
  return plan.gathers ? kInputThreads
                      : 1 + p.block_scales.defined() * vendor::kWarpWidth;
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PRODUCERS_CUH_
