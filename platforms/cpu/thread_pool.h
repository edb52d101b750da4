#ifndef INFINI_OPS_PLATFORMS_CPU_THREAD_POOL_H_
#define INFINI_OPS_PLATFORMS_CPU_THREAD_POOL_H_

#include <atomic>

namespace infini::ops::cpu {

// Work for a team: each member calls `run(context, member, team_size)`.
struct Task {
  const void* context;
  void (*run)(const void* context, int member, int team_size);
};

// Threads that spin briefly between tasks, then sleep. They never exit, so a
// pool that has run a task must not be destroyed.
class ThreadPool {
 public:
  // The caller is member 0. The team is smaller than asked if another caller
  // has the pool, or if the system refuses more threads.
  void Run(Task task, int team_size);

 private:
  struct Worker;

  bool AddWorker();

  std::atomic<bool> busy_ = false;
  Worker* workers_ = nullptr;  // A list, from the last member to member 1.
  int worker_count_ = 0;
  Task task_ = {};
  int team_size_ = 0;
  alignas(64) std::atomic<int> unfinished_ = 0;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_THREAD_POOL_H_
