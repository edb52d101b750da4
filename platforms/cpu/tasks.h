// Threads for work that comes in uneven pieces, and needs scratch memory.

#ifndef INFINI_OPS_PLATFORMS_CPU_TASKS_H_
#define INFINI_OPS_PLATFORMS_CPU_TASKS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>

#include "infini/ops/runtime/status.h"
#include "platforms/cpu/cache.h"
#include "platforms/cpu/parallel.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::cpu {

// Lays arrays out in one piece of memory. With none, it only adds up the sizes.
class Arena {
 public:
  explicit Arena(char* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* Take(int64_t count) {
    const int64_t start = bytes_;
    bytes_ += RoundUp(count * sizeof(T), kCacheLine);
    return memory_ ? reinterpret_cast<T*>(memory_ + start) : nullptr;
  }

  int64_t bytes() const { return bytes_; }

 private:
  char* memory_;
  int64_t bytes_ = 0;
};

// Memory for as long as this lives. The thread keeps a usual amount for the
// next one, so that a repeated call allocates nothing.
class Scratch {
 public:
  // A thread has at most one of each at a time.
  enum Use {
    kOfTasks,     // What this thread's tasks get.
    kOfCall,      // What the tasks of this thread's call share.
    kOfKernel,    // What the call's passes hand on.
    kOfOperator,  // What the kernels of a composed operator hand on.
  };

  explicit Scratch(Use use) : use_(use) {}

  // Returns room for `bytes`, or null. What it held before is lost.
  char* Reserve(int64_t bytes);

 private:
  struct Buffer {
    struct Free {
      void operator()(char* memory) const { std::free(memory); }
    };

    std::unique_ptr<char, Free> memory;
    int64_t bytes = 0;
  };

  Use use_;
  Buffer large_;
};

Status OutOfMemory(int64_t bytes);

// Calls `work(task, arena)` for each of `count` tasks, which the threads take
// in order. `elements` says how long all take, as for ParallelFor.
template <class Work>
Status RunTasks(int64_t count, double elements, int64_t scratch_bytes,
                const Work& work) {
  if (count == 0) return {};
  std::atomic<int64_t> next = 0;
  const auto threads = static_cast<int64_t>(
      std::clamp<double>(elements / kElementsPerThread, 1, count));
  ParallelFor(threads, kElementsPerThread, [&](int64_t, int64_t) {
    Scratch scratch(Scratch::kOfTasks);
    char* const memory = scratch.Reserve(scratch_bytes);
    for (int64_t task; memory && (task = next++) < count;)
      work(task, Arena(memory));
  });
  return next > 0 ? Status() : OutOfMemory(scratch_bytes);
}

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_TASKS_H_
