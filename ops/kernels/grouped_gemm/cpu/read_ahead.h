#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_READ_AHEAD_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_READ_AHEAD_H_

#include <cstdint>

#include "platforms/cpu/cache.h"

namespace infini::ops::cpu {

// Asks the cache for the bytes that follow those being read. It takes four
// pages side by side, since memory serves several runs faster than one.
class ReadAhead {
 public:
  explicit ReadAhead(const char* start)
      : asked_(reinterpret_cast<uintptr_t>(start) / kStep * kStep),
        read_(asked_) {}

  [[gnu::always_inline]] void Advance(int bytes) {
    for (read_ += bytes; asked_ < read_; asked_ += kStep) {
      const uintptr_t first =
          (asked_ / kWindow + 1) * kWindow + asked_ % kWindow / kRuns;
#pragma GCC unroll 4
      for (int run = 0; run < kRuns; ++run)
        __builtin_prefetch(reinterpret_cast<const char*>(first + run * kPage),
                           0, 2);
    }
  }

 private:
  static constexpr int kRuns = 4, kPage = 4096;
  static constexpr int kStep = kRuns * kCacheLine, kWindow = kRuns * kPage;

  uintptr_t asked_, read_;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_READ_AHEAD_H_
