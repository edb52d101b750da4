// Split-KV decode, for sequences with few rows, which are bound by reading the
// KV cache. The grid has up to a block for each SM, whatever the lengths, and
// all tiles go through the scheduler's stream.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/padding.cuh"
#include "ops/kernels/attention/gpu/tile_scheduler.cuh"
#include "ops/kernels/attention/sm80/decode_mainloop.cuh"
#include "ops/kernels/attention/sm80/kernels.h"
#include "ops/kernels/attention/sm80/problem.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSpanKeys = 64;
constexpr int kMaxSize = 256;  // Of a head, but for MLA's.

template <class Team>
__global__ void __launch_bounds__(kMaxDecodeWarps* vendor::kWarpWidth, 1)
    DecodeKernel(const __grid_constant__ Problem problem,
                 const __grid_constant__ Schedule schedule) {
  if (threadIdx.x < vendor::kWarpWidth) problem.PrefetchTableStarts();
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    TileScheduler<int, Team::kRows, kSpanKeys> scheduler(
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
template <class Team>
int TeamsPerBlock(const Attention& attention,
                  vendor::DeviceProperties properties) {
  const bool has_many_tiles =
      attention.batch * attention.kv_heads > 3 * properties.sm_count;
  return has_many_tiles && Team::WarpsOn(properties, 2) > 0 ? 2 : 1;
}

template <class Team>
Workers WorkersFor(const Attention& attention, Team*) {
  const auto properties = vendor::PropertiesOf(attention.device);
  Workers workers{};
  workers.count =
      TeamsPerBlock<Team>(attention, properties) * properties.sm_count;
  workers.tile_rows = Team::kRows;
  workers.span_keys = kSpanKeys;
  workers.key_alignment = 1;
  workers.least_split = workers.unsplit_spans = 2;
  workers.tile_overhead = IsFloat8(attention.kv_dtype) ? 8 : 6;
  // Neighbouring teams read neighbouring heads of the same keys.
  workers.max_swizzle = 8;
  workers.split_all = true;
  return workers;
}

template <class Team>
Status LaunchTeams(const Problem& problem, const Schedule& schedule) {
  const auto properties = vendor::PropertiesOf(problem.device);
  const int teams = TeamsPerBlock<Team>(problem, properties);
  const int warps = Team::WarpsOn(properties, teams);
  return LaunchWithShared(problem.device, DecodeKernel<Team>,
                          DivideUp(schedule.grid, teams),
                          dim3(warps * vendor::kWarpWidth, teams),
                          teams * Team::SizeFor(warps), problem, schedule);
}

// A second M tile keeps the keys from being read twice. Wider heads have no
// registers for one.
template <class Heads, Format kFormat, class Visit>
auto VisitMTiles(const Attention& attention, Visit visit) {
  if constexpr (Heads::kHead == 128) {
    if (LikelyRows(attention) > kMmaRows)
      return visit(static_cast<DecodeTeam<Heads, kFormat, 2>*>(nullptr));
  }
  return visit(static_cast<DecodeTeam<Heads, kFormat, 1>*>(nullptr));
}

template <class T, Format kFormat, class Visit>
auto VisitSizes(const Attention& attention, Visit visit) {
  const int64_t size = std::max(attention.head_size, attention.value_size);
  if (size <= 64)
    return VisitMTiles<HeadTraits<T, 64>, kFormat>(attention, visit);
  if (size <= 128)
    return VisitMTiles<HeadTraits<T, 128>, kFormat>(attention, visit);
  if (size <= kMaxSize)
    return VisitMTiles<HeadTraits<T, kMaxSize>, kFormat>(attention, visit);
  return VisitMTiles<HeadTraits<T, 576, 512>, kFormat>(attention, visit);
}

// Returns `visit(team)`, with a null pointer to the problem's DecodeTeam.
template <class Visit>
auto VisitTeam(const Attention& attention, Visit visit) {
  using vendor::BFloat16, vendor::Float16;
  if (attention.kv_dtype == DataType::kFloat8E4M3)
    return VisitSizes<Float16, Format::kE4M3>(attention, visit);
  if (attention.kv_dtype == DataType::kFloat8E5M2)
    return VisitSizes<Float16, Format::kE5M2>(attention, visit);
  if (attention.dtype == DataType::kFloat16)
    return VisitSizes<Float16, Format::kHalf>(attention, visit);
  return VisitSizes<BFloat16, Format::kHalf>(attention, visit);
}

}  // namespace

// Each further tile reads the keys again, from the L2 cache. For a few tiles
// the prefill kernels are slower still: with float8, which they dequantize in
// shared memory; with MLA, of which they have only two stages; and before
// Hopper, where they would keep one or two warps busy.
bool SupportsDecode(const Attention& attention) {
  const bool has_fitting_heads =
      std::max(attention.head_size, attention.value_size) <= kMaxSize ||
      (attention.values_are_keys() && !attention.are_scaled_latents);
  if (!has_fitting_heads || !SupportsAmperePrefill(attention)) return false;
  const auto properties = vendor::PropertiesOf(attention.device);
  return VisitTeam(attention, [&](auto* team) {
    using Team = std::remove_pointer_t<decltype(team)>;
    int most_rows = Team::kRows;
    if (Team::kIsMla || IsFloat8(attention.kv_dtype)) most_rows = 2 * kMmaRows;
    if (!Team::kIsMla && !properties.has_wgmma) most_rows = 4 * kMmaRows;
    return LikelyRows(attention) <= most_rows &&
           Team::WarpsOn(properties, 1) > 0;
  });
}

size_t DecodeWorkspace(const Attention& attention) {
  return VisitTeam(attention, [&](auto* team) {
    return WorkspaceFor(attention, WorkersFor(attention, team));
  });
}

Status RunDecode(const Attention& attention) {
  return VisitTeam(attention, [&](auto* team) {
    return RunScheduled(attention, WorkersFor(attention, team),
                        LaunchTeams<std::remove_pointer_t<decltype(team)>>);
  });
}

}  // namespace infini::ops::gpu
