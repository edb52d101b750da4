#ifndef INFINI_OPS_PLATFORMS_GPU_PENDING_INDEX_CUH_
#define INFINI_OPS_PLATFORMS_GPU_PENDING_INDEX_CUH_

#include <array>
#include <cstdint>

#include "platforms/gpu/launch.cuh"
#include "platforms/portable/arrays.h"

namespace infini::ops::gpu {

// An int32 or int64 that is on its way from memory. IndexAt would wait for it,
// to extend an int32, and so hold up the loads after it.
class PendingIndex {
 public:
  PendingIndex() = default;

  // One that is not `wanted` is -1.
  INFINI_OPS_INLINE PendingIndex(const char* address, DataType dtype,
                                 bool wanted = true)
      : is_wide_(dtype == DataType::kInt64),
        low_(wanted ? ReadAt<int32_t>(address) : -1),
        high_(wanted && is_wide_ ? ReadAt<int32_t>(address + 4) : -1) {}

  INFINI_OPS_INLINE int64_t Get() const {
    return is_wide_ ? BitCast<int64_t>(std::array<int32_t, 2>{low_, high_})
                    : low_;
  }

 private:
  bool is_wide_;
  int32_t low_, high_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_PENDING_INDEX_CUH_
