#include "platforms/cpu/cache.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "platforms/cpu/parallel.h"

namespace infini::ops::cpu {
namespace {

// One last-level cache. A chip may have several; sysconf gives only their sum.
struct LastLevelCache {
  LastLevelCache() {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index3/";
    if (int64_t kibibytes = 0; std::ifstream(folder + "size") >> kibibytes)
      bytes = kibibytes << 10;
    std::string mask;
    std::ifstream(folder + "shared_cpu_map") >> mask;
    for (const char digit : mask) {
      cores += __builtin_popcount(
          std::strtol(std::string(1, digit).c_str(), nullptr, 16));
    }
  }

  int64_t bytes = 32 << 20;
  int cores = 0;
};

const LastLevelCache kCache;

}  // namespace

Stores StoresFor(int64_t bytes, bool in_place) {
  if (in_place || bytes <= kCache.bytes) return Stores::kCached;
  const int caches = kCache.cores ? std::max(1, TeamSize() / kCache.cores) : 1;
  return bytes > caches * kCache.bytes ? Stores::kStreamed : Stores::kCached;
}

}  // namespace infini::ops::cpu
