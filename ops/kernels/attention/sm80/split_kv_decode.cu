// Split-KV decode, for sequences with few rows, which are bound by reading the
// KV cache. The grid has up to a block for each SM, whatever the lengths, and
// all tiles go through the scheduler's stream.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/padding.cuh"
#include "ops/kernels/attention/gpu/tile_scheduler.cuh"
#include "ops/kernels/attention/sm80/decode_mainloop.cuh"
#include "ops/kernels/attention/sm80/kernels.h"
#include "ops/kernels/attention/sm80/problem.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSpanKeys = 64;

template <class Team>
__global__ void __launch_bounds__(kMaxDecodeWarps* vendor::kWarpWidth, 1)
    DecodeKernel(const __grid_constant__ Problem problem,
                 const __grid_constant__ Schedule schedule) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    TileScheduler<int, kMmaRows, kSpanKeys> scheduler(
        problem, schedule, Team::Number(0).census(),
        blockIdx.x * blockDim.y + threadIdx.y);
    for (;;) {
      const Task task(scheduler.Next());
      if (vendor::AnyLane(task.rows == 0)) break;
      Team::Number(threadIdx.y).Attend(problem, task);
    }
    if (threadIdx.y > 0) return;
    ClearPadding</*kInPacks=*/true>(problem, threadIdx.x / vendor::kWarpWidth,
                                    blockDim.x / vendor::kWarpWidth);
  }
}

// A team's loads pause between two tiles. Where it would have many, two teams
// in a block take half as many each.
int TeamsPerBlock(const Attention& attention,
                  vendor::DeviceProperties properties) {
  return attention.batch * attention.kv_heads > 3 * properties.sm_count ? 2 : 1;
}

Workers WorkersFor(const Attention& attention) {
  const auto properties = vendor::PropertiesOf(attention.device);
  Workers workers{};
  workers.count = TeamsPerBlock(attention, properties) * properties.sm_count;
  workers.tile_rows = kMmaRows;
  workers.span_keys = kSpanKeys;
  workers.key_alignment = 1;
  workers.least_split = workers.unsplit_spans = 2;
  workers.tile_overhead = 2;
  // Neighbouring teams read neighbouring heads of the same keys.
  workers.max_band = 8;
  workers.split_all = true;
  return workers;
}

template <class Team>
Status LaunchTeams(const Problem& problem, const Schedule& schedule) {
  const auto properties = vendor::PropertiesOf(problem.device);
  const int teams = TeamsPerBlock(problem, properties);
  const int warps = Team::WarpsOn(properties, teams);
  return LaunchWithShared(problem.device, DecodeKernel<Team>,
                          DivideUp(schedule.grid, teams),
                          dim3(warps * vendor::kWarpWidth, teams),
                          teams * Team::SizeFor(warps), problem, schedule);
}

template <class T, Format kFormat>
Status LaunchAs(const Problem& problem, const Schedule& schedule) {
  const int64_t size = std::max(problem.head_size, problem.value_size);
  if (size <= 64)
    return LaunchTeams<DecodeTeam<T, 64, kFormat>>(problem, schedule);
  if (size <= 128)
    return LaunchTeams<DecodeTeam<T, 128, kFormat>>(problem, schedule);
  return LaunchTeams<DecodeTeam<T, kMaxDecodeSize, kFormat>>(problem, schedule);
}

Status LaunchDecode(const Problem& problem, const Schedule& schedule) {
  using vendor::BFloat16, vendor::Float16;
  if (problem.k_rows.format == Format::kE4M3)
    return LaunchAs<Float16, Format::kE4M3>(problem, schedule);
  if (problem.k_rows.format == Format::kE5M2)
    return LaunchAs<Float16, Format::kE5M2>(problem, schedule);
  return problem.dtype == DataType::kFloat16
             ? LaunchAs<Float16, Format::kHalf>(problem, schedule)
             : LaunchAs<BFloat16, Format::kHalf>(problem, schedule);
}

}  // namespace

size_t DecodeWorkspace(const Attention& attention) {
  return WorkspaceFor(attention, WorkersFor(attention));
}

Status RunDecode(const Attention& attention) {
  return RunScheduled(attention, WorkersFor(attention), LaunchDecode);
}

}  // namespace infini::ops::gpu
