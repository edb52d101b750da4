#ifndef INFINI_OPS_OPS_KERNELS_KV_CACHE_GPU_SLOTS_CUH_
#define INFINI_OPS_OPS_KERNELS_KV_CACHE_GPU_SLOTS_CUH_

#include <cstdint>

#include "ops/kernels/kv_cache/kv_cache.h"
#include "platforms/gpu/indexer.cuh"

namespace infini::ops::gpu {

// Where a cache has its slots.
class CacheSlots {
 public:
  CacheSlots() = default;
  explicit CacheSlots(const CachePlan& plan)
      : block_stride_(plan.block_stride),
        slot_stride_(plan.slot_stride),
        count_(plan.blocks * plan.block_size),
        block_size_(count_ > 0 ? plan.block_size : 1) {}

  INFINI_OPS_INLINE bool Has(int64_t slot) const {
    return 0 <= slot && slot < count_;
  }

  // In bytes, of a slot that it has.
  INFINI_OPS_INLINE int64_t OffsetOf(uint32_t slot) const {
    const uint32_t place = block_size_.Divide(slot);
    return slot * block_stride_ + place * slot_stride_;
  }

 private:
  int64_t block_stride_;
  int64_t slot_stride_;
  int32_t count_;
  Divisor block_size_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_KV_CACHE_GPU_SLOTS_CUH_
