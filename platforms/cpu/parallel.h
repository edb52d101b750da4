#ifndef INFINI_OPS_PLATFORMS_CPU_PARALLEL_H_
#define INFINI_OPS_PLATFORMS_CPU_PARALLEL_H_

#include <algorithm>
#include <cstdint>

#include "platforms/cpu/thread_pool.h"

namespace infini::ops::cpu {

// Below this many elements, a thread costs more to wake than it saves.
inline constexpr int64_t kElementsPerThread = 16384;

// Notices an OpenMP runtime that the process has loaded. The search allocates,
// so it is done whenever a kernel is made, and not for each call.
void LookForOpenMp();

// Returns how many threads a long call gets.
int TeamSize();

// Runs the task on a team of threads, each in the default floating-point mode,
// and returns when all are done.
void RunOnTeam(Task task);

// Splits `count` items of `item_elements` each into even ranges, and calls
// `work(begin, end)` for each, on as many threads as they are worth.
template <class Work>
void ParallelFor(int64_t count, int64_t item_elements, const Work& work) {
  const int64_t worth = count * item_elements / kElementsPerThread;
  if (count < 2 || worth < 2) return work(0, count);
  const auto share = [&](int64_t member, int64_t team) {
    if (team > worth) team = worth;
    if (member >= team) return;
    const auto start = [&](int64_t i) {
      return count / team * i + count % team * i / team;
    };
    work(start(member), start(member + 1));
  };
  RunOnTeam({&share, [](const void* context, int member, int team) {
               (*static_cast<decltype(&share)>(context))(member, team);
             }});
}

// The same for single elements, in ranges of whole cache lines.
template <class Work>
void ParallelForElements(int64_t count, const Work& work) {
  constexpr int64_t kUnit = 64;
  ParallelFor((count + kUnit - 1) / kUnit, kUnit,
              [&](int64_t first, int64_t last) {
                work(first * kUnit, std::min(last * kUnit, count));
              });
}

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_PARALLEL_H_
