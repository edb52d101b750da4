// Runs a task of tasks.cuh that moves single elements. A thread takes more
// than its `kUnroll`, evenly spaced along one axis: one search for addresses
// serves them all, and enough bytes are in flight to keep the memory busy.
// Elements of 8 bytes have enough without it, so callers save compiling it for
// those.

#ifndef INFINI_OPS_PLATFORMS_GPU_SPREAD_TASKS_CUH_
#define INFINI_OPS_PLATFORMS_GPU_SPREAD_TASKS_CUH_

#include <algorithm>
#include <cstdint>

#include "platforms/gpu/tasks.cuh"

namespace infini::ops::gpu {

inline constexpr int kMostSpread = 8;  // Elements for a thread.

// The axis that threads go along. They start at its first `step` positions.
template <int kOperands>
struct SpreadAxis {
  // How many positions the thread with this index has.
  INFINI_OPS_INLINE int CountFor(uint32_t index) const {
    inner.Divide(index);
    return whole_steps + (step.Divide(index) < rest);
  }

  Divisor inner;  // The positions of the axes before it.
  Divisor step;
  uint32_t whole_steps, rest;
  int64_t strides[kOperands];  // Of a step.
};

template <class Task>
__global__ void __launch_bounds__(kTaskThreads)
    RunSpread(const Task task, const Indexer<Task::kOperands> starts,
              const SpreadAxis<Task::kOperands> axis) {
  const uint32_t index = blockIdx.x * kTaskThreads + threadIdx.x;
  const auto first = starts(index);
  const int count = axis.CountFor(index);
  const auto for_each = [&](auto visit) {
    auto at = first;
#pragma unroll
    for (int k = 0; k < kMostSpread; ++k) {
      if (k < count) visit(k, at);
#pragma unroll
      for (int i = 0; i < Task::kOperands; ++i) at.of[i] += axis.strides[i];
    }
  };
  const auto run = [&](auto... prepared) {
    decltype(task.Load(first, prepared...)) loaded[kMostSpread];
    for_each([&](int k, auto at) { loaded[k] = task.Load(at, prepared...); });
    for_each([&](int k, auto at) { task.Store(at, loaded[k], prepared...); });
  };
  vendor::GridDependencySync();
  if (index >= starts.size()) return;
  if constexpr (kPrepares<Task>) {
    run(task.Prepare(first));
  } else {
    run();
  }
}

// What a task prepares must not change along `axis`.
template <class Task>
Status LaunchSpread(int device, const Task& task, const Piece& piece,
                    int axis) {
  // Fewer elements end sooner with more threads.
  constexpr int64_t kLeastSize = 1 << 20, kLeastAlongAxis = 4 * kMostSpread;
  const Axis& along = piece.axes[axis];
  if (piece.size() < kLeastSize || along.size < kLeastAlongAxis)
    return LaunchTask(device, task, piece);
  int64_t inner = 1;
  for (int i = 0; i < axis; ++i) inner *= piece.axes[i].size;
  // The L1 cache bounds a warp whose accesses lie in shorter runs.
  constexpr int64_t kLeastRun = 16;
  int64_t step =
      std::max(DivideUp(along.size, kMostSpread), DivideUp(kLeastRun, inner));
  // Every step then starts as aligned as the first.
  if (step >= 32 * 32) step = RoundUp(step, 32);
  SpreadAxis<Task::kOperands> spread{Divisor(inner), Divisor(step)};
  spread.whole_steps = along.size / step;
  spread.rest = along.size % step;
  for (int i = 0; i < Task::kOperands; ++i)
    spread.strides[i] = step * along.strides[i];
  const Piece starts = piece.Slice(axis, 0, step);
  return Launch(device, RunSpread<Task>, DivideUp(starts.size(), kTaskThreads),
                kTaskThreads, task, Indexer<Task::kOperands>(starts), spread);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_SPREAD_TASKS_CUH_
