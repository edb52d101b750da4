// What the persistent GEMM's mainloops share. The weights are operand A, so a
// warp has 16 of a tile's columns, and all of its rows.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_CONSUMER_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_CONSUMER_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/grouped_gemm/sm90/shared.cuh"

namespace infini::ops::gpu::persistent {

// Sum `i` is of row `i / 4 * 8 + lane % 4 * 2 + i % 2`. `i / 2 % 2` says which
// of the lane's two columns it has.
template <class Mainloop>
using Accumulators = typename Mainloop::Sum[Mainloop::kHeight / 2];

// wgmma reads 32 bytes along K.
inline constexpr int kSliceBytes = 32, kSlices = kStepBytes / kSliceBytes;

struct Consumer {
  INFINI_OPS_INLINE Consumer(const GroupedGemm& p, const Plan& plan,
                             Shared& shared)
      : p(p),
        plan(plan),
        shared(shared),
        warp(vendor::WarpIndex() - 4),
        first(plan.first_step()),
        end(plan.end_step()),
        weights(shared.weights, plan.weights.count, plan.weights.releasers),
        inputs(shared.inputs, plan.inputs.count, plan.inputs.releasers) {}

  INFINI_OPS_INLINE char* Weights(int stage) const {
    return StageAt(shared, plan.weights, stage);
  }
  INFINI_OPS_INLINE char* Inputs(int stage) const {
    return StageAt(shared, plan.inputs, stage);
  }

  INFINI_OPS_INLINE void SyncWarpgroup() const {
    vendor::NamedBarrierSync(1 + warp / 4, vendor::kWarpgroupThreads);
  }

  const GroupedGemm& p;
  const Plan& plan;
  Shared& shared;
  const int warp;
  const int first, end;  // Steps.
  Cursor weights, inputs;
};

// One of the lane's two columns, among its warp's 16. With a gate, they count
// as gate, up, gate, up.
template <class Mainloop>
INFINI_OPS_INLINE int ColumnInWarp(int which, bool is_gated) {
  return Mainloop::kIsPacked || is_gated ? Lane() / 4 * 2 + which
                                         : Lane() / 4 + kGroupRows * which;
}

// What a row's sums and biases are multiplied by.
struct RowFactors {
  template <class Mainloop>
  static INFINI_OPS_INLINE RowFactors Of(const Consumer& c,
                                         const TileInfo& info, int i) {
    const float factor = info.row_factors[i];
    return {Mainloop::kHasInputScales ? factor * info.input_scales[i] : factor,
            c.p.scales_bias ? factor : 1};
  }

  INFINI_OPS_INLINE float Apply(float sum, float of_column, float bias) const {
    return MulAdd(sum * of_sums, of_column, bias * of_bias);
  }

  float of_sums, of_bias;
};

INFINI_OPS_INLINE vendor::Operand OperandAt(const char* tile) {
  return vendor::Operand(vendor::SharedAddress(tile));
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_CONSUMER_CUH_
