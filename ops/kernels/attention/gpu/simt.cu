#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/gpu/simt_block.cuh"
#include "ops/kernels/attention/gpu/tile_scheduler.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSpanKeys = 128;

template <class V, int kColumns, class Block = SimtBlock<V, kColumns>>
__global__ void __launch_bounds__(kSimtThreads, kIsDouble<V> ? 1 : 2)
    SimtKernel(Attention attention, Schedule schedule) {
  __shared__ typename Block::Shared shared;
  __shared__ Census<int64_t> census;
  __shared__ BasicTile<int64_t> tile;
  vendor::GridDependencySync();
  TileScheduler<int64_t, Block::kRows, kSpanKeys> scheduler(attention, schedule,
                                                            census, blockIdx.x);
  for (;;) {
    const BasicTile<int64_t> next = scheduler.Next();
    __syncthreads();
    if (threadIdx.x == 0) tile = next;
    __syncthreads();
    if (tile.rows == 0) return;
    // Values with no columns still have an `lse`.
    for (int64_t first = 0; first == 0 || first < attention.value_size;
         first += kColumns)
      Block(attention, tile, shared).Pass(schedule.group, first);
  }
}

// Returns `visit(kernel, schedule)`.
template <class V, class Visit>
auto VisitKernelAs(const Attention& attention, Visit visit) {
  const auto with = [&](auto columns) {
    Workers workers{};
    workers.count = 256;
    workers.tile_rows = SimtBlock<V, columns>::kRows;
    workers.span_keys = kSpanKeys;
    workers.key_alignment = workers.least_split = 1;
    workers.unsplit_spans = workers.max_swizzle = 4;
    return visit(SimtKernel<V, columns>, Schedule(attention, workers));
  };
  if (attention.value_size <= 128)
    return with(std::integral_constant<int, 128>());
  if (attention.value_size <= 256)
    return with(std::integral_constant<int, 256>());
  return with(std::integral_constant<int, kWidestPass>());
}

template <class Visit>
auto VisitKernel(const Attention& attention, Visit visit) {
  return attention.compute_type() == DataType::kFloat64
             ? VisitKernelAs<double>(attention, visit)
             : VisitKernelAs<float>(attention, visit);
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

size_t SimtWorkspace(const Attention& attention) {
  if (attention.batch == 0) return 0;
  return VisitKernel(attention, [](auto*, const Schedule& schedule) {
    return Workspace::SizeFor(schedule.bytes());
  });
}

Status RunSimtAttention(const Attention& attention) {
  INFINI_OPS_RETURN_IF_ERROR(CheckComputeType(attention));
  if (attention.query_starts)
    INFINI_OPS_RETURN_IF_ERROR(ClearPaddingTokens(attention));
  if (attention.batch == 0) return {};
  return VisitKernel(attention, [&](auto* kernel, Schedule schedule) {
    return schedule.Run(attention, [&] {
      return Launch(attention.device, kernel, schedule.grid, kSimtThreads,
                    attention, schedule);
    });
  });
}

}  // namespace infini::ops::gpu
