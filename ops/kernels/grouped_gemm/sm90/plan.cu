#include "ops/kernels/grouped_gemm/sm90/plan.cuh"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {
namespace persistent {
namespace {

int64_t TilesOf(const GroupedGemm& p, int height, int width = kColumns) {
  return p.row_map.blocks() * DivideUp(p.row_map.block_size, height) *
         DivideUp(p.n, width);
}

bool Decodes(const GroupedGemm& p) {
  return IsPacked(p) && !IsFloat8(p.input.first.dtype);
}

bool Gathers(const GroupedGemm& p) {
  return p.row_map.pairs.data || p.row_map.top_k > 1;
}

int LeastHeight(const GroupedGemm& p) {
  return Decodes(p) ? kLeastPackedHeight : kLeastHeight;
}

// Block scales leave no room for four stages of the tallest tiles.
int TallestHeight(const GroupedGemm& p) {
  const int most = kMostHeight >> p.block_scales.defined();
  int height = LeastHeight(p);
  while (height < std::min<int64_t>(p.row_map.block_size, most)) height *= 2;
  return height;
}

// The next height to try. Fine steps let tiles share the rows evenly, and fill
// the last wave.
int HeightBelow(const GroupedGemm& p, int height) {
  const bool is_fine =
      !IsPacked(p) && !IsFloat8(p.input.first.dtype) && !Gathers(p);
  return is_fine ? height - kPlainHeightStep : height / 2;
}

bool IsTall(int height) { return height > kMostHeight / 2; }

// However few rows it has, a step waits for its decoding, or with float8 for
// its own products.
double LeastCyclesOfStep(const GroupedGemm& p, const Plan& plan) {
  if (Decodes(p)) return plan.height == kLeastPackedHeight ? 450 : 900;
  return IsFloat8(p.input.first.dtype) ? 650 : 0;
}

// Estimates a dense GEMM's time, in an SM's cycles.
double CyclesOf(const GroupedGemm& p, const Plan& plan) {
  constexpr double kMemoryBytesPerCycle = 1750;
  const int64_t waves = DivideUp(TilesOf(p, plan.height), plan.clusters);
  // An SM gets less from the L2 cache while all the others keep reading.
  const double l2_bytes_per_cycle = waves > 1 ? 54 : 64;
  const double weight_bytes = 1.0 * plan.weights.bytes / plan.steps_per_stage;
  // A step's products, and its barriers.
  const double step = std::max(
      {4.0 * plan.height + 48, LeastCyclesOfStep(p, plan),
       (weight_bytes + plan.height * kStepBytes) / l2_bytes_per_cycle});
  const int64_t steps =
      DivideUp(plan.loads, plan.splits) * plan.steps_per_stage;
  // Tiles that stream the same weights at once also wait for each other.
  const double memory = (p.row_map.slots > plan.height ? 1.4 : 1) *
                        DivideUp(p.n, kColumns) * plan.steps * weight_bytes /
                        kMemoryBytesPerCycle;
  const double epilogue =
      plan.splits > 1 ? 1000 + 40 * plan.height : 16 * plan.height;
  return std::max(waves * steps * step, memory) + waves * epilogue;
}

// Only the device knows how many rows each expert has, so their tiles are as
// tall as a block of slots.
void ChooseTiles(const GroupedGemm& p, int device, Plan& plan) {
  const int sm_count = vendor::PropertiesOf(device).sm_count;
  plan.height = TallestHeight(p);
  plan.clusters = std::min<int64_t>(TilesOf(p, plan.height), sm_count);
  plan.splits = 1;
  if (p.row_map.experts.data) return;
  // The height changes no order of summing, and split-K does.
  const unsigned most = is_batch_invariant()
                            ? 1
                            : std::min(vendor::kMaxClusterBlocks, plan.loads);
  double best = std::numeric_limits<double>::infinity();
  for (Plan trial = plan; trial.height >= LeastHeight(p);
       trial.height = HeightBelow(p, trial.height)) {
    const int64_t tiles = TilesOf(p, trial.height);
    trial.clusters = DivideUp(tiles, DivideUp(tiles, sm_count));
    for (trial.splits = 1; trial.splits <= most; ++trial.splits) {
      if (trial.splits > 1 &&
          tiles > vendor::ClustersThatFit(device, trial.splits))
        break;
      // Shorter tiles load more, which costs clock rate at the power limit.
      const double margin =
          IsTall(trial.height) && trial.height < plan.height ? 1.02 : 1;
      if (const double cycles = CyclesOf(p, trial); cycles * margin < best)
        best = cycles, plan = trial;
    }
  }
}

// Without split-K, only narrower tiles spread few columns over more SMs. That
// changes no order of summing.
void NarrowTiles(const GroupedGemm& p, int device, Plan& plan) {
  constexpr int kWidth = kColumns / 2;
  if (p.row_map.experts.data || IsPacked(p) || SizeOf(p.input.first.dtype) != 2)
    return;
  for (int height = kLeastHeight;
       height <= kMostHeight && height + kWidth < plan.height + kColumns;
       height *= 2) {
    const int64_t tiles = TilesOf(p, height, kWidth);
    if (tiles > vendor::PropertiesOf(device).sm_count) continue;
    plan.height = height, plan.warpgroups = 1, plan.clusters = tiles;
    plan.weights.bytes /= 2;
    return;
  }
}

// Experts' tiles differ in height, so blocks drift apart, and soon share
// nothing in the L2 cache. Going row by row keeps those with the same inputs in
// step. Many columns would then leave a wave too few rows to share the weights.
int SwizzleOf(const GroupedGemm& p, int height) {
  const bool has_experts = p.row_map.experts.data;
  if (has_experts && p.n <= 48 * kColumns) return 1;
  return !IsTall(height) ? 16 : has_experts ? 4 : 8;
}

// Tall tiles of plain weights take nearly all of the L2 cache's bandwidth, and
// are up to 10% faster if the blocks get their SMs in order. With PDL they
// would get them as they come free.
bool PrefersIdleCard(const GroupedGemm& p, const Plan& plan) {
  return !IsPacked(p) && !p.row_map.experts.data && IsTall(plan.height) &&
         TilesOf(p, plan.height) >= 4 * plan.clusters;
}

__global__ void EmptyKernel() { vendor::GridDependencySync(); }

void ChooseStages(const GroupedGemm& p, Plan& plan) {
  Stages &inputs = plan.inputs, &weights = plan.weights;
  inputs.bytes = plan.height * kStepBytes +
                 (p.block_scales.defined() ? kMostHeight * sizeof(float) : 0);
  inputs.count =
      std::clamp(kStageRoom / (inputs.bytes + weights.bytes), 4, kMostStages);
  weights.start = inputs.count * inputs.bytes;
  weights.count =
      std::min((kStageRoom - weights.start) / weights.bytes, kMostStages);
  const bool weights_pass_registers =
      IsPacked(p) || IsFloat8(p.input.first.dtype);
  weights.releasers = weights_pass_registers ? vendor::kWarpWidth : 1;
  inputs.releasers = p.block_scales.defined() ? vendor::kWarpWidth : 1;
}

// The weights as [experts, groups, parts, kGroupRows, K]. A box is a
// warpgroup's columns. With a gate, a group has two parts: gates, and then
// their `up` rows. So a lane holds a gate and its `up`.
std::optional<vendor::TensorMap> MapWeights(const GroupedGemm& p, int device) {
  const View2D& matrix = p.weights.first;
  const int64_t bytes = p.k * matrix.first.stride, row = matrix.stride;
  const int parts = IsGated(p) ? 2 : 1;
  const int row_step = p.gate.has_halves() ? 1 : parts;  // Within a part.
  const int64_t experts = p.row_map.expert_count;
  return vendor::MapTensor<5>(
      device, matrix.first.data,
      {bytes / 2, kGroupRows, parts, p.n / parts / kGroupRows, experts},
      {row_step * row, p.WeightRowOf(1) * row, kGroupRows * row_step * row,
       experts > 1 ? p.weights.stride : bytes},
      {kStepBytes / 2, kGroupRows, parts, kColumns / 2 / parts / kGroupRows,
       1});
}

std::optional<vendor::TensorMap> MapInputs(const GroupedGemm& p, int device,
                                           int height) {
  const int64_t bytes = p.k * p.input.first.stride, rows = p.row_map.rows;
  return vendor::MapTensor<4>(device, p.input.first.data,
                              {bytes / 2, rows, 1, 1},
                              {rows > 1 ? p.input.stride : bytes, bytes, bytes},
                              {kStepBytes / 2, height, 1, 1});
}

// Rows may end within a pack, since TMA and the epilogue know their length.
bool HasAlignedRows(const View2D& matrix) {
  return HasRowsInPacks(matrix, /*length=*/16) && 0 <= matrix.stride &&
         matrix.stride < int64_t{1} << 31;
}

}  // namespace

bool CanPlan(const GroupedGemm& p) {
  constexpr int64_t kMost = 1 << 24;
  const RowMap& rows = p.row_map;
  const bool fits_indexes =
      0 < std::min({p.k, rows.slots, rows.expert_count}) &&
      std::max({p.n, p.k, rows.rows, rows.slots, rows.block_size}) < kMost &&
      TilesOf(p, kLeastHeight) < 1 << 30 &&
      rows.rows / rows.top_k * (p.input.stride / 16) < 1 << 30;
  // TMA takes no stride of 0 between rows, of either operand.
  const bool has_weights =
      IsPacked(p)
          ? p.packed.IsAligned() && !p.packed.is_irregular &&
                p.packed.layout.codes != Codes::kFloat32 &&
                p.k * SizeOf(p.input.first.dtype) % kStepBytes == 0 &&
                (!p.gate.has_halves() || p.n % (2 * kPanelRows) == 0)
          : p.quant.bits == 0 && IsInPacks(p) &&
                HasAlignedRows(p.weights.first) && p.weights.first.stride > 0 &&
                0 <= p.weights.stride && p.weights.stride < int64_t{1} << 38;
  const bool has_inputs = HasAlignedRows(p.input) &&
                          (p.input.stride > 0 || rows.rows == 1 || Gathers(p));
  // In whole packs, so that one row of results is as fit as several.
  const bool has_results = p.n % (IsGated(p) ? 16 : 8) == 0 &&
                           p.out.inner_size == 1 && HasAlignedRows(p.out.outer);
  return fits_indexes && has_weights && has_inputs && has_results &&
         HasHopperGemm(p.whole_out->device().index());
}

StatusOr<Plan> PlanFor(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const int input_size = SizeOf(p.input.first.dtype);
  Plan plan = {};
  plan.steps = DivideUp(p.k * input_size, kStepBytes);
  plan.steps_per_stage = 1;
  plan.weights.bytes = kColumns * kStepBytes;
  if (IsPacked(p)) {
    const WeightLayout& layout = p.packed.layout;
    plan.layout = layouts::IndexOf(layout.row_bytes());
    plan.steps_per_stage = StepsPerStage(layout, input_size);
    const int depth = plan.steps_per_stage * kStepBytes / input_size;
    plan.weights.bytes = kPanels * depth / layout.depth * layout.tile_bytes();
  }
  plan.loads = DivideUp(plan.steps, plan.steps_per_stage);
  plan.gathers = Gathers(p);
  plan.warpgroups = 2;
  ChooseTiles(p, device, plan);
  if (is_batch_invariant()) NarrowTiles(p, device, plan);
  plan.swizzle = SwizzleOf(p, plan.height);
  // Most experts fill one block of slots, unless it is as tall as can be.
  plan.reads_once =
      p.row_map.block_size <= plan.height && plan.height < kMostHeight;
  ChooseStages(p, plan);
  for (unsigned i = 0; i <= plan.splits; ++i) {
    plan.split_steps[i] = std::min<int>(
        plan.steps, plan.loads * i / plan.splits * plan.steps_per_stage);
  }
  const auto weights = IsPacked(p) ? plan.weight_map : MapWeights(p, device);
  const auto inputs =
      plan.gathers ? plan.input_map : MapInputs(p, device, plan.height);
  const int tail_rows = p.row_map.rows % plan.height;
  const auto tail =
      plan.gathers || tail_rows == 0 ? inputs : MapInputs(p, device, tail_rows);
  if (!weights || !inputs || !tail)
    return LaunchFailure(device, "the driver refused a TMA descriptor");
  plan.weight_map = *weights;
  plan.input_map = *inputs;
  plan.tail_map = *tail;
  plan.tail_slot = p.row_map.rows - tail_rows;
  return plan;
}

Status DrainCardFor(const GroupedGemm& p, const Plan& plan) {
  if (!PrefersIdleCard(p, plan)) return {};
  return Launch(p.whole_out->device().index(), EmptyKernel, 1, 1);
}

}  // namespace persistent

bool HasHopperGemm(int device) {
  return vendor::PropertiesOf(device).has_wgmma;
}

}  // namespace infini::ops::gpu
