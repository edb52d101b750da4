// The persistent, warp-specialized GEMM of Hopper, for dense, grouped and
// quantized operands. A block stays on its SM and takes one tile after another.
// Its producer warps load the next tile during the epilogue of this one.
//
// A `Mainloop` says how the operands are multiplied. Few tiles are split along
// K among the blocks of a cluster.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNEL_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNEL_CUH_

#include "ops/kernels/grouped_gemm/sm90/epilogue.cuh"
#include "ops/kernels/grouped_gemm/sm90/gated_half_epilogue.cuh"
#include "ops/kernels/grouped_gemm/sm90/half_epilogue.cuh"
#include "ops/kernels/grouped_gemm/sm90/producers.cuh"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu::persistent {

template <class Mainloop>
INFINI_OPS_INLINE void WriteTile(const Consumer& c, const TileInfo& info,
                                 int count,
                                 const Accumulators<Mainloop>& sums) {
  const DataType dtype = c.p.out.outer.first.dtype;
  if constexpr (Mainloop::kServesExperts && !Mainloop::kIsPacked) {
    if (c.p.gate.defined() && dtype == c.p.input.first.dtype && gridDim.y == 1)
      return GatedHalfEpilogue<Mainloop>(c, info).Run(sums, count);
  }
  if (dtype == DataType::kFloat32 || c.p.gate.defined() || gridDim.y > 1) {
    Epilogue<Mainloop>(c, info).Run(sums, count);
  } else if (dtype == DataType::kFloat16) {
    HalfEpilogue<Mainloop, vendor::Float16>(c, info).Run(sums, count);
  } else {
    HalfEpilogue<Mainloop, vendor::BFloat16>(c, info).Run(sums, count);
  }
}

template <class Mainloop>
__global__ void __launch_bounds__(kThreads, 1)
    PersistentGemmKernel(const __grid_constant__ GroupedGemm p,
                         const __grid_constant__ Plan plan) {
  if constexpr (vendor::kHasWgmma) {
    const int consumer_warps = 4 * plan.warpgroups;
    Shared& shared = vendor::DynamicShared<Shared>();
    const int warp = vendor::WarpIndex();
    // Lanes would open barriers one after the other, so each warp has a stage.
    static_assert(kMostStages * vendor::kWarpWidth == kThreads);
    if (Lane() == 0) {
      if (warp < kTileInfos) {
        shared.tiles.Open(
            warp, vendor::kWarpWidth,
            plan.gathers * kInputThreads + consumer_warps * vendor::kWarpWidth);
      }
      if (warp == 4 && !Mainloop::kIsPacked)
        vendor::PrefetchMap(plan.weight_map);
      if (warp == 5 && !plan.gathers)
        vendor::PrefetchMap(plan.tail_slot ? plan.input_map : plan.tail_map);
      shared.weights.Open(warp, 1, consumer_warps * plan.weights.releasers);
      shared.inputs.Open(warp, InputWriters(p, plan),
                         consumer_warps * plan.inputs.releasers);
      vendor::FenceAsyncProxy();
    }
    __syncthreads();
    vendor::GridDependencySync();
    if (warp < 4) {
      vendor::ShrinkRegistersTo<56>();
      if (warp == 0) {
        ScheduleTiles(p, plan, shared);
      } else if (warp == 1) {
        Mainloop::kIsPacked ? LoadPackedWeights(p, plan, shared)
                            : LoadPlainWeights(p, plan, shared);
      } else if (Mainloop::kServesExperts && plan.gathers) {
        GatherInputs(p, plan, shared);
      } else if (warp == 2) {
        LoadInputs(p, plan, shared);
      } else if (Mainloop::kMayBeScaled && p.block_scales.defined()) {
        LoadBlockScales(p, plan, shared);
      }
    } else {
      vendor::GrowRegistersTo<224>();
      if (warp >= 4 + consumer_warps) return;
      Consumer consumer(p, plan, shared);
      ForEachTileInfo(shared, [&](const TileInfo& info,
                                  int count) __attribute__((always_inline)) {
        Accumulators<Mainloop> sums = {};
        vendor::FenceOperands(sums);
        Mainloop::Run(consumer, count, sums);
        WriteTile<Mainloop>(consumer, info, count, sums);
      });
    }
  }
}

template <class Mainloop>
Status Run(const GroupedGemm& p, const Plan& plan) {
  static_assert(sizeof(Shared) <= 227 << 10);
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  INFINI_OPS_RETURN_IF_ERROR(DrainCardFor(p, plan));
  return LaunchWithShared(
      p.whole_out->device().index(), PersistentGemmKernel<Mainloop>,
      dim3(plan.clusters, plan.splits), kThreads, sizeof(Shared), p, plan);
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNEL_CUH_
