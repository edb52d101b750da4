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
  const int first = plan.first_step() / plan.steps_per_stage * room;
  const int end = min(all, (plan.end_step() + plan.steps_per_stage - 1) /
                               plan.steps_per_stage * room);
  Cursor weights(shared.weights, plan.weights.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const char* const panel =
        p.packed.data + tile.expert * p.packed.expert_stride +
        int64_t{PanelOf(p, tile.left, Lane() % kPanels)} * all;
    for (int at = first; at < end; at += room) {
      const int stage = weights.AwaitEmpty(), bytes = min(room, end - at);
      vendor::Barrier& filled = shared.weights.filled[stage];
      if (Lane() == 0) filled.ArriveAndExpect(kPanels * bytes);
      __syncwarp();
      if (Lane() >= kPanels) continue;
      vendor::TmaLoad(
          vendor::SharedAddress(StageAt(shared, plan.weights, stage)) +
              Lane() * room,
          panel + at, bytes, filled);
    }
  });
}

INFINI_OPS_INLINE void LoadPlainWeights(const GroupedGemm& p, const Plan& plan,
                                        Shared& shared) {
  constexpr int kBoxBytes = kColumns / 2 * kStepBytes;
  if (Lane() > 0) return;
  const int first = plan.first_step(), end = plan.end_step();
  const int shift = p.gate.has_halves();
  Cursor weights(shared.weights, plan.weights.count);
  ForEachTile(p, plan, [&](const Tile& tile) {
    for (int step = first; step < end; ++step) {
      const int stage = weights.AwaitEmpty();
      vendor::Barrier& filled = shared.weights.filled[stage];
      const uint32_t to =
          vendor::SharedAddress(StageAt(shared, plan.weights, stage));
      filled.ArriveAndExpect(2 * kBoxBytes);
#pragma unroll
      for (int box = 0; box < 2; ++box) {
        vendor::TmaLoad(
            to + box * kBoxBytes, plan.weight_map, step * kStepBytes / 2,
            (tile.left + box * kColumns / 2) >> shift, 0, tile.expert, filled);
      }
    }
  });
}

// Eight lanes copy a row. What a padding row holds reaches only its own sums.
INFINI_OPS_INLINE void GatherRows(const GroupedGemm& p, const TileInfo& info,
                                  int count, int step, uint32_t to) {
  const int thread = threadIdx.x % kInputThreads, pack = thread % 8;
  const int place = step * kStepBytes + pack * kPackBytes;
  const bool is_read = place < static_cast<int>(p.k * p.input.first.stride);
  const char* const from = p.input.first.data + (is_read ? place : 0);
  const uint32_t stride = p.input.stride;
#pragma unroll 2
  for (int top = thread / 8 * 4; top < count; top += kInputThreads / 8 * 4) {
    const auto rows = Pack<int>::Load(&info.input_rows[top]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (rows[i] < 0) continue;
      const int line = top + i;
      vendor::CopyAsync<256>(
          to + line * kStepBytes +
              (pack ^ (thread / 8 * 4 + i) % 8) * kPackBytes,
          from + uint64_t{stride} * static_cast<uint32_t>(rows[i]), is_read);
    }
  }
}

INFINI_OPS_INLINE void GatherScales(const GroupedGemm& p, const TileInfo& info,
                                    int count, int step, float* to) {
#pragma unroll 1
  for (int i = threadIdx.x % kInputThreads; i < count; i += kInputThreads) {
    const int row = info.input_rows[i];
    if (row < 0) continue;
    vendor::CopyWordAsync(vendor::SharedAddress(to + i),
                          p.block_scales.inputs[row].From(step).data);
  }
}

INFINI_OPS_INLINE bool UsesCpAsync(const GroupedGemm& p, const Plan& plan) {
  return plan.gathers || p.block_scales.defined();
}

// The arrivals that fill a stage of inputs.
INFINI_OPS_INLINE int InputWriters(const GroupedGemm& p, const Plan& plan) {
  return UsesCpAsync(p, plan) * kInputThreads + !plan.gathers;
}

// Rows that follow each other come by TMA, and all else by cp.async.
template <bool kMayBeScaled>
INFINI_OPS_INLINE void LoadInputs(const GroupedGemm& p, const Plan& plan,
                                  Shared& shared) {
  const int first = plan.first_step(), end = plan.end_step();
  const bool uses_tma = !plan.gathers && threadIdx.x % kInputThreads == 0;
  Cursor inputs(shared.inputs, plan.inputs.count);
  ForEachTileInfo(shared, [&](const TileInfo& info, int count) {
    if (!uses_tma && !UsesCpAsync(p, plan)) return;
    for (int step = first; step < end; ++step) {
      const int stage = inputs.AwaitEmpty();
      vendor::Barrier& filled = shared.inputs.filled[stage];
      char* const to = StageAt(shared, plan.inputs, stage);
      if (uses_tma) {
        filled.ArriveAndExpect(plan.height * kStepBytes);
        vendor::TmaLoad(vendor::SharedAddress(to), plan.input_map,
                        step * kStepBytes / 2, info.first_slot, 0, 0, filled);
      }
      if (plan.gathers)
        GatherRows(p, info, count, step, vendor::SharedAddress(to));
      if (kMayBeScaled && p.block_scales.defined())
        GatherScales(p, info, count, step, ScalesIn(to, plan));
      if (UsesCpAsync(p, plan)) filled.ArriveAfterCopies();
    }
  });
  vendor::CommitCopies();
  vendor::AwaitCopies<0>();
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PRODUCERS_CUH_
