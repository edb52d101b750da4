// The persistent GEMM's shared memory, and the three pipelines through it: of
// tiles, of weights and of inputs.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_SHARED_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_SHARED_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/grouped_gemm/sm90/plan.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/nvidia/wgmma.cuh"

namespace infini::ops::gpu::persistent {

// The block's warps: one describes tiles, one loads weights, two load inputs,
// and two warpgroups consume them.
inline constexpr int kInputThreads = 2 * vendor::kWarpWidth;
inline constexpr int kConsumerThreads = 2 * vendor::kWarpgroupThreads;
inline constexpr int kThreads = vendor::kWarpgroupThreads + kConsumerThreads;

// All that was looked up for a tile.
struct alignas(16) TileInfo {
  // Where `input_packs` has a row. A thread gathers every eighth.
  static constexpr int PlaceOf(int i) {
    return i / 32 * 32 + i % 8 * 4 + i / 8 % 4;
  }

  int rows[kMostHeight];         // Negative for padding.
  int input_packs[kMostHeight];  // Before the row's input. Likewise.
  float row_factors[kMostHeight], input_scales[kMostHeight];
  float column_factors[kColumns], biases[kColumns];
  int count;  // Up to the last row that is no padding. 0 ends the block's work.
  int left;
};

inline constexpr int kTileInfos = 3;

// The epilogue passes 32 rows of a warpgroup's sums at a time through such
// lines. Their two halves are 36 floats apart, which spreads the banks.
inline constexpr int kStagedRows = 32, kSecondHalf = 36;
using StagedLine = float[kSecondHalf + 32];

struct Barriers {
  INFINI_OPS_INLINE void Open(int stage, int writers, int readers) {
    filled[stage].Open(writers);
    emptied[stage].Open(readers);
  }

  vendor::Barrier filled[kMostStages], emptied[kMostStages];
};

struct Shared {
  union {
    char stages[kStageRoom];
    StagedLine split_sums[2][kMostHeight];  // Once a block's only tile is done.
  };
  StagedLine sums[2][kStagedRows];
  TileInfo tile_infos[kTileInfos];
  Barriers tiles, weights, inputs;
};

// A warp's place in a pipeline.
class Cursor {
 public:
  INFINI_OPS_INLINE Cursor(Barriers& barriers, int stages, int releasers = 1)
      : barriers_(barriers), stages_(stages), releasers_(releasers) {}

  // Each of these two waits for the next stage, and returns it.
  INFINI_OPS_INLINE int AwaitEmpty() {
    barriers_.emptied[stage_].Await(lap_ - 1);
    return Advance();
  }

  INFINI_OPS_INLINE int AwaitFilled() {
    barriers_.filled[stage_].Await(lap_);
    return Advance();
  }

  // For a consumer warp. A negative stage is none.
  INFINI_OPS_INLINE void Release(int stage) {
    if (stage >= 0 && Lane() < releasers_) barriers_.emptied[stage].Arrive();
  }

 private:
  INFINI_OPS_INLINE int Advance() {
    const int stage = stage_;
    if (++stage_ == stages_) stage_ = 0, ++lap_;
    return stage;
  }

  Barriers& barriers_;
  const int stages_, releasers_;
  int stage_ = 0;
  unsigned lap_ = 0;
};

INFINI_OPS_INLINE char* StageAt(Shared& shared, const Stages& stages,
                                int stage) {
  return shared.stages + stages.start + stage * stages.bytes;
}

// The products of both block scales follow a stage's inputs.
INFINI_OPS_INLINE float* ScalesIn(char* inputs, const Plan& plan) {
  return reinterpret_cast<float*>(inputs + plan.height * kStepBytes);
}

// Calls `run(height)` with the least height of a wgmma that has `count` rows.
// So an expert with few tokens costs little, whatever the tiles' height. The
// heights double, or grow by `kStep` if that is less.
template <int kHeight = kLeastHeight, int kMost = kMostHeight,
          int kStep = kMost, class Run>
INFINI_OPS_INLINE void WithHeight(int count, Run run) {
  if constexpr (kHeight < kMost) {
    constexpr int kNext = kHeight + std::min(kHeight, kStep);
    if (count > kHeight) return WithHeight<kNext, kMost, kStep>(count, run);
  }
  run(std::integral_constant<int, kHeight>());
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_SHARED_CUH_
