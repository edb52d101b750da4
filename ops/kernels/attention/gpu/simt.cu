#include <cstdint>

#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/gpu/simt_block.cuh"
#include "ops/kernels/attention/gpu/tiles.cuh"

namespace infini::ops::gpu {
namespace {

template <class V, int kColumns, class Block = SimtBlock<V, kColumns>>
__global__ void __launch_bounds__(Block::kThreads)
    SimtKernel(Attention attention, Tiling<Block::kRows> tiling) {
  __shared__ typename Block::Shared shared;
  vendor::GridDependencySync();
  Walk walk;
  for (int64_t number = blockIdx.x;; number += gridDim.x) {
    const Tile tile = tiling.Find(attention, number, walk);
    if (tile.rows == 0) return;
    // Values with no columns still have an `lse`.
    for (int64_t first = 0; first == 0 || first < attention.value_size;
         first += kColumns)
      Block(attention, tile, shared).Pass(tiling.group(), first);
  }
}

template <class V, int kColumns>
Status LaunchPasses(const Attention& attention) {
  using Block = SimtBlock<V, kColumns>;
  const Tiling<Block::kRows> tiling(attention);
  return Launch(attention.device, SimtKernel<V, kColumns>,
                tiling.Blocks(attention), Block::kThreads, attention, tiling);
}

template <class V>
Status AttendAs(const Attention& attention) {
  if (attention.value_size <= 128) return LaunchPasses<V, 128>(attention);
  if (attention.value_size <= 256) return LaunchPasses<V, 256>(attention);
  return LaunchPasses<V, kWidestPass>(attention);
}

}  // namespace

Status CheckComputeType([[maybe_unused]] const Attention& attention) {
#ifdef INFINI_OPS_GPU_LACKS_FLOAT64
  if (attention.compute_type() == DataType::kFloat64) {
    return Failure(StatusCode::kUnimplemented, "a scale of ", attention.scale,
                   " with a softcap of ", attention.softcap,
                   " needs float64, which this device lacks");
  }
#endif
  return {};
}

Status RunSimtAttention(const Attention& attention) {
  INFINI_OPS_RETURN_IF_ERROR(CheckComputeType(attention));
  if (attention.query_starts)
    INFINI_OPS_RETURN_IF_ERROR(ClearPaddingTokens(attention));
  if (attention.batch == 0) return {};
  return attention.compute_type() == DataType::kFloat64
             ? AttendAs<double>(attention)
             : AttendAs<float>(attention);
}

}  // namespace infini::ops::gpu
