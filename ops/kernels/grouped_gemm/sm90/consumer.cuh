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
        warp(Uniform(threadIdx.x / vendor::kWarpWidth) - 4),
        first(plan.first_step()),
        end(plan.end_step()),
        weights(shared.weights, plan.weights.count),
        inputs(shared.inputs, plan.inputs.count) {}

  INFINI_OPS_INLINE char* Weights(int stage) const {
    return StageAt(shared, plan.weights, stage);
  }
  INFINI_OPS_INLINE char* Inputs(int stage) const {
    return StageAt(shared, plan.inputs, stage);
  }

  const GroupedGemm& p;
  const Plan& plan;
  Shared& shared;
  const int warp;
  const int first, end;  // Steps.
  Cursor weights, inputs;
};

INFINI_OPS_INLINE vendor::Operand OperandAt(const char* tile) {
  return vendor::Operand(vendor::SharedAddress(tile));
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_CONSUMER_CUH_
