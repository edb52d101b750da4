// The kernel for work that loads something at each position of a piece, and
// then stores something. A task says what:
//
//   struct Task {
//     static constexpr int kOperands = 2;
//     static constexpr int kUnroll = 4;  // The most positions per thread.
//
//     INFINI_OPS_INLINE Loaded Load(const Addresses<kOperands>& at) const;
//     INFINI_OPS_INLINE void Store(const Addresses<kOperands>& at,
//                                  const Loaded& loaded) const;
//   };
//
// A thread has all its loads in flight before it stores. A task whose addresses
// depend on an index in memory reads that in `Prepare(at)`. Load and Store then
// get its result as their last argument.

#ifndef INFINI_OPS_PLATFORMS_GPU_TASKS_CUH_
#define INFINI_OPS_PLATFORMS_GPU_TASKS_CUH_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "platforms/gpu/indexer.cuh"

namespace infini::ops::gpu {

inline constexpr int kTaskThreads = 256;

template <class Task, class = void>
inline constexpr bool kPrepares = false;
template <class Task>
inline constexpr bool kPrepares<Task, std::void_t<decltype(&Task::Prepare)>> =
    true;

template <class Task>
struct PlacedTask {
  Task task;
  Indexer<Task::kOperands> indexer;
  uint32_t first_block;
  int unroll;
};

template <class Task, int kTasks>
struct TaskList {
  PlacedTask<Task> tasks[kTasks];
};

template <class Task, int kTasks>
__global__ void RunTasks(const TaskList<Task, kTasks> list) {
  int chosen = 0;
#pragma unroll
  for (int i = 1; i < kTasks; ++i)
    chosen += blockIdx.x >= list.tasks[i].first_block;
  const PlacedTask<Task>& placed = list.tasks[chosen];
  const uint32_t first =
      (blockIdx.x - placed.first_block) * placed.unroll * kTaskThreads +
      threadIdx.x;
  const auto for_each = [&](auto visit) {
#pragma unroll
    for (int u = 0; u < Task::kUnroll; ++u) {
      if ((u > 0 && placed.unroll == 1) ||
          first + u * kTaskThreads >= placed.indexer.size())
        break;
      visit(u);
    }
  };

  Addresses<Task::kOperands> at[Task::kUnroll];
  for_each([&](int u) { at[u] = placed.indexer(first + u * kTaskThreads); });
  vendor::GridDependencySync();
  const Task& task = placed.task;
  if constexpr (kPrepares<Task>) {
    decltype(task.Prepare(at[0])) indexes[Task::kUnroll];
    decltype(task.Load(at[0], indexes[0])) loaded[Task::kUnroll];
    for_each([&](int u) { indexes[u] = task.Prepare(at[u]); });
    for_each([&](int u) { loaded[u] = task.Load(at[u], indexes[u]); });
    for_each([&](int u) { task.Store(at[u], loaded[u], indexes[u]); });
  } else {
    decltype(task.Load(at[0])) loaded[Task::kUnroll];
    for_each([&](int u) { loaded[u] = task.Load(at[u]); });
    for_each([&](int u) { task.Store(at[u], loaded[u]); });
  }
}

// Runs up to `kTasks` tasks in each launch, in any order.
template <class Task, int kTasks>
class TaskLauncher {
 public:
  explicit TaskLauncher(int device) : device_(device) {}

  Status Add(const Task& task, const Piece& piece) {
    // A smaller launch ends sooner with more threads.
    constexpr int64_t kFillsTheCard = 1 << 18;
    const int unroll = piece.size() >= kFillsTheCard ? Task::kUnroll : 1;
    const int64_t blocks = DivideUp(piece.size(), unroll * kTaskThreads);
    list_.tasks[count_++] = {task, Indexer<Task::kOperands>(piece), blocks_,
                             unroll};
    blocks_ += blocks;
    return count_ == kTasks ? Flush() : Status();
  }

  // Launches what was added since the last launch.
  Status Flush() {
    for (int i = std::exchange(count_, 0); i < kTasks; ++i)
      list_.tasks[i].first_block = blocks_;
    if (blocks_ == 0) return {};
    return Launch(device_, RunTasks<Task, kTasks>, std::exchange(blocks_, 0),
                  kTaskThreads, list_);
  }

 private:
  int device_;
  int count_ = 0;
  uint32_t blocks_ = 0;
  TaskList<Task, kTasks> list_;
};

template <class Task>
Status LaunchTask(int device, const Task& task, const Piece& piece) {
  return TaskLauncher<Task, 1>(device).Add(task, piece);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_TASKS_CUH_
