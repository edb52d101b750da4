#ifndef INFINI_OPS_PLATFORMS_CPU_CACHE_H_
#define INFINI_OPS_PLATFORMS_CPU_CACHE_H_

#include <cstdint>

namespace infini::ops::cpu {

inline constexpr int64_t kCacheLine = 64;  // In bytes.

// Asks for a run that is too short for the processor to see coming.
inline void PrefetchRun(const char* start, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine)
    __builtin_prefetch(start + byte, 0, 2);
}

// How a kernel writes its output.
enum class Stores : bool {
  kCached,
  // Past the caches, which saves reading each line before it is overwritten.
  // Call hwy::FlushStream() before another thread may read the output.
  kStreamed,
};

// Chooses for a call that reads and writes `bytes` in all. Streaming pays once
// the call would push most of its own output out of the cache anyway.
Stores StoresFor(int64_t bytes, bool in_place);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_PLATFORMS_CPU_CACHE_H_
