#include "ops/kernels/grouped_gemm/sm80/streaming_plan.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>   // KNOB
#include <cstdlib>  // KNOB

namespace infini::ops::gpu::streaming {
namespace {

// Rounds down.
int Log2(int64_t number) {
  return 63 - __builtin_clzll(std::max<int64_t>(number, 1));
}

// Of `depth` columns of a line.
int64_t BytesOf(const GroupedGemm& p, int64_t depth) {
  const WeightLayout& layout = p.packed.layout;
  if (IsPacked(p)) return depth / layout.depth * layout.tile_bytes();
  return p.quant.bits == 4 ? depth / 2 : depth * 2;
}

// Sets what follows from the choices.
void Complete(const GroupedGemm& p, Plan& plan) {
  plan.warps = plan.slices << plan.across_bits;
  plan.columns = kWarpColumns << plan.across_bits;
  plan.pack_bits = Log2(plan.depth / 8);
  plan.steps = DivideUp(p.k, plan.depth);
  plan.turn = plan.slices * plan.blocks;
  plan.line_bytes = BytesOf(p, p.k);
  plan.turn_bytes = plan.turn * BytesOf(p, plan.depth);
  const int turns = DivideUp(plan.steps, plan.turn);
  plan.stages = std::min(plan.stages, turns + 1);

  // The paddings of these three spread the banks.
  const int step_bytes = BytesOf(p, plan.depth);
  plan.line_stride = step_bytes + 16;
  plan.row_stride = 2 * plan.depth + (p.quant.bits == 4 ? 64 : 16);
  plan.sums_stride = plan.columns + 4;
  plan.line_pack_bits = Log2(step_bytes / 16);
  plan.panel_bytes = IsPacked(p) ? step_bytes : kPanelRows * plan.line_stride;
  const int sent_rows = plan.blocks > 1 ? RoundUp(plan.rows, plan.blocks) : 0;
  plan.stages_at = kHeaderBytes + sent_rows * plan.columns * sizeof(float);
  const int weights = plan.warps * kPanels * plan.panel_bytes;
  plan.inputs_at = plan.stages_at + weights;
  plan.stage_bytes = weights + plan.slices * plan.rows * plan.row_stride;
  const int sums = plan.slices * plan.rows * plan.sums_stride * sizeof(float);
  plan.shared_bytes =
      plan.stages_at +
      std::max(std::min(plan.stages, turns) * plan.stage_bytes, sums);
}

}  // namespace

Plan PlanFor(const GroupedGemm& p, const Card& card) {
  const RowMap& rows = p.row_map;
  Plan plan = {};
  plan.layout = IsPacked(p) ? layouts::IndexOf(p.packed.layout.row_bytes()) : 0;
  plan.rows = std::min<int64_t>(rows.block_size, kMostRows);
  plan.part_bits = Log2(2 * DivideUp(rows.block_size, plan.rows) - 1);
  plan.depth = IsPacked(p)         ? std::max(p.packed.layout.depth, 128)
               : p.quant.bits == 4 ? kNibbleDepth
                                   : 64;
  plan.group_bits = Log2(2 * p.quant.group_size - 1);
  plan.merges_slots = rows.experts.data && !rows.pairs.data &&
                      !rows.used.data && rows.block_size == 1 &&
                      rows.slots <= kMostMergedSlots;
  if (plan.merges_slots) {
    const int64_t tokens =
        rows.top_k > 1 ? rows.rows / rows.top_k : p.whole_out->size(0);
    plan.rows = std::clamp<int64_t>(tokens, 1, 8);
    plan.merges_slots = plan.rows > 1;
  }
  const int64_t tiles =
      DivideUp(p.n, kWarpColumns) * DivideUp(rows.block_size, plan.rows) *
      std::min(DivideUp(rows.slots, rows.block_size), rows.rows);
  const int64_t room = card.sm_count * kMostWarps;
  const int split_bits = Log2(std::min(room / tiles, p.k / (2 * plan.depth)));
  plan.across_bits = plan.rows == 1 ? std::max(2 - split_bits, 0) : 2;
  const int slice_bits = std::min(split_bits, 4 - plan.across_bits);
  plan.slices = 1 << slice_bits;
  plan.blocks = std::min(1 << (split_bits - slice_bits), card.cluster_blocks);
  plan.stages = 3;
  int early = 2;
  const char* knob = getenv(p.gate.defined() ? "KG" : "KD");  // KNOB
  if (knob && *knob)                                          // KNOB
    sscanf(knob, "%d %d %d %d %d %d %d %d %d", &plan.across_bits, &plan.slices,
           &plan.blocks, &plan.depth, &plan.stages, &early, &plan.tma,
           &plan.late, &plan.skip);  // KNOB
  if (!IsPacked(p)) plan.tma = 0;    // KNOB
  Complete(p, plan);
  while (plan.shared_bytes > card.sm_shared_bytes - 1024) {
    plan.stages > 2 ? --plan.stages : plan.slices /= 2;
    Complete(p, plan);
  }
  plan.late *= plan.turn;  // KNOB
  plan.early_bytes = std::min(plan.line_bytes, early * plan.turn_bytes);
  if (rows.experts.data && (p.gate.defined() || rows.top_k > 1))
    plan.early_bytes = 0;
  return plan;
}

}  // namespace infini::ops::gpu::streaming
