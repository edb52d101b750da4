#include "ops/kernels/attention/gpu/split_kv_merge.cuh"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/schedule.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / vendor::kWarpWidth;
// About a wave. With a prime, no warp has the rows of a single tile.
constexpr int kMaxBlocks = 263;

// An item is as many rows of one worker's leftover as a warp takes at once.
// Most have nothing to merge, so a warp first looks at all of its own.
template <int kSize, int kLanes>
__global__ void __launch_bounds__(kThreads, 2)
    MergeKernel(Attention attention, Schedule schedule) {
  constexpr int kRows = vendor::kWarpWidth / kLanes;
  constexpr int kAtOnce = std::min(64 * kLanes / kSize, 12);
  vendor::GridDependencySync();
  const unsigned workers = schedule.workers.count;
  const unsigned items =
      workers * ((schedule.partial_rows + kRows - 1) / kRows);
  const unsigned warps = gridDim.x * kWarps;
  for (unsigned first =
           blockIdx.x + threadIdx.x / vendor::kWarpWidth * gridDim.x;
       first < items; first += warps * vendor::kWarpWidth) {
    unsigned own = first + Lane() * warps;
    if (own < items) {
      const Leftover& leftover = schedule.leftovers[own % workers];
      if (leftover.later_splits == 0 ||
          static_cast<int>(own / workers * kRows) >= leftover.tile.rows)
        own = items;
    }
    while (vendor::AnyLane(own < items)) {
      const unsigned item =
          AcrossLanes(own, [](unsigned a, unsigned b) { return min(a, b); });
      if (own == item) own = items;
      const int worker = item % workers,
                row = item / workers * kRows + Lane() / kLanes;
      const int splits = 1 + schedule.leftovers[worker].later_splits;
      Tile tile = schedule.leftovers[worker].tile;
      if (row >= tile.rows) continue;
      tile.partial = nullptr;
      const int offset = row * PartialRow::Floats(attention.value_size);
      MergedRow<kSize, kLanes> merged;
      merged.template Add<kAtOnce>(attention.value_size, splits, [&](int i) {
        return schedule.PartialOf(worker + i * schedule.swizzle, i > 0) +
               offset;
      });
      uint32_t query = tile.first_row + row;
      const int member = schedule.by_group.Divide(query);
      merged.Store(attention, tile, row, query,
                   tile.kv_head * schedule.group + member);
    }
  }
}

template <int kSize, int kLanes>
Status LaunchMerge(const Attention& attention, const Schedule& schedule) {
  const int64_t items =
      schedule.workers.count *
      DivideUp(schedule.partial_rows, vendor::kWarpWidth / kLanes);
  return Launch(attention.device, MergeKernel<kSize, kLanes>,
                std::min<int>(DivideUp(items, kWarps), kMaxBlocks), kThreads,
                attention, schedule);
}

// A lane has 16 loads in flight: of one row's many splits, or if there are many
// tiles, which then have few splits, of more columns.
template <int kSize>
Status MergeAs(const Attention& attention, const Schedule& schedule) {
  const bool has_many_rows =
      schedule.partial_rows > 16 && 3 * schedule.tiles > schedule.workers.count;
  if (!has_many_rows)
    return LaunchMerge<kSize, vendor::kWarpWidth>(attention, schedule);
  return LaunchMerge<kSize, std::min(kSize / 16, +vendor::kWarpWidth)>(
      attention, schedule);
}

}  // namespace

Status Schedule::MergeSplits(const Attention& attention) const {
  if (attention.value_size <= 128) return MergeAs<128>(attention, *this);
  if (attention.value_size <= 256) return MergeAs<256>(attention, *this);
  return MergeAs<kWidestMerge>(attention, *this);
}

}  // namespace infini::ops::gpu
