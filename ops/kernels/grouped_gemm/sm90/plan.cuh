// What the host decides for the persistent GEMM: the tiles' height, split-K,
// and how shared memory is divided into stages.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAN_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAN_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/gpu/launch.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu::persistent {

inline constexpr int kColumns = 128;  // Of a tile. A warpgroup has half.
inline constexpr int kPanels = kColumns / kPanelRows;
// In wgmma's accumulator, a lane's two rows of weights are so far apart.
inline constexpr int kGroupRows = 8;
inline constexpr int kLeastHeight = 32, kMostHeight = 256;
inline constexpr int kLeastPackedHeight = 64;  // Decoding takes as long.
// Heights are powers of two, but the plain mainloop has each multiple of this.
inline constexpr int kPlainHeightStep = 16;

// Up to here, plain experts and dense packed weights are faster with mma.sync.
inline constexpr int kMostSkinnyRows = 16;

// A step along K takes this much of each input: one swizzled row.
inline constexpr int kStepBytes = 128;

inline constexpr int kMostStages = 12, kStageRoom = 192 << 10;

// The steps that a stage of packed weights serves: whole tiles, of about 2 KiB
// in each panel.
constexpr int StepsPerStage(const WeightLayout& layout, int input_size) {
  return (layout.bits == 8 ? 128 : 256) * input_size / kStepBytes;
}

struct Stages {
  int count, bytes, start;
  // The lanes of a consumer warp that release a stage: one if only wgmma reads
  // it. Else all, since racecheck cannot follow one that stands for the others.
  int releasers;
};

struct Plan {
  // A block's part of K.
  INFINI_OPS_INLINE int first_step() const { return split_steps[blockIdx.y]; }
  INFINI_OPS_INLINE int end_step() const { return split_steps[blockIdx.y + 1]; }

  constexpr int width() const { return warpgroups * (kColumns / 2); }

  vendor::TensorMap weight_map;  // Unless they are packed.
  // Unless the inputs are gathered. The second has a box of just the rows of a
  // last, short tile: TMA's zero fill would take longer than its products.
  vendor::TensorMap input_map, tail_map;
  int tail_slot;  // That tile's first, or the number of rows.
  Stages weights, inputs;
  int height;
  int swizzle;     // The rows of tiles in a group of the scheduler's order.
  int warpgroups;  // That consume. With one, a tile has half the columns.
  int steps, steps_per_stage, loads;
  int layout;  // In layouts::kAll, if the weights are packed.
  int split_steps[vendor::kMaxClusterBlocks +
                  1];         // At whole stages of weights.
  const float* input_scales;  // One for each row of the input, or null.
  bool gathers;
  bool reads_once;  // Whether one tile has all the rows of its weights.
  unsigned clusters, splits;  // The grid.
};

// Whether the kernel is wanted for so many rows, where others are faster up to
// `most_of_others`. Batch invariance needs one kernel for any number.
inline bool TakesRows(const GroupedGemm& p, int64_t most_of_others) {
  return p.row_map.block_size > most_of_others || is_batch_invariant();
}

// Whether the kernel can address the operands and the results.
bool CanPlan(const GroupedGemm& p);

StatusOr<Plan> PlanFor(const GroupedGemm& p);

// Where the GEMM is faster for it, queues an empty kernel. Despite PDL, the
// GEMM then starts with all SMs free.
Status DrainCardFor(const GroupedGemm& p, const Plan& plan);

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PLAN_CUH_
