// The mbarrier pipeline between the Hopper kernel's producers and consumers.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_

#include "platforms/gpu/lanes.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {

// The barriers of a queue from some warps to others. Each counts the items `n`
// for itself, and all of its lanes make each call. It is cheaper for one lane
// to arrive for all, but compute-sanitizer's racecheck cannot follow that.
template <int kSlots, int kArrivingLanes = 1>
class Pipeline {
 public:
  static constexpr int SlotOf(unsigned n) { return n % kSlots; }

  INFINI_OPS_INLINE void Open(int writers, int readers) {
    for (int i = 0; i < kSlots; ++i) {
      filled_[i].Open(writers * kArrivingLanes);
      emptied_[i].Open(readers * kArrivingLanes);
    }
  }

  // For one that TMA fills, and that nobody empties.
  INFINI_OPS_INLINE void OpenFilled() {
    for (vendor::Barrier& barrier : filled_) barrier.Open(1);
  }

  // These two return the item's slot.
  INFINI_OPS_INLINE int AwaitEmpty(unsigned n) {
    emptied_[SlotOf(n)].Await(n / kSlots - 1);
    return SlotOf(n);
  }

  INFINI_OPS_INLINE int AwaitFilled(unsigned n) {
    filled(n).Await(n / kSlots);
    return SlotOf(n);
  }

  INFINI_OPS_INLINE void Publish(unsigned n) { Arrive(filled(n)); }
  INFINI_OPS_INLINE void Release(unsigned n, bool is_done = true) {
    Arrive(emptied_[SlotOf(n)], is_done);
  }

  // For TMA to publish an item.
  INFINI_OPS_INLINE vendor::Barrier& filled(unsigned n) {
    return filled_[SlotOf(n)];
  }

 private:
  static INFINI_OPS_INLINE void Arrive(vendor::Barrier& barrier,
                                       bool does = true) {
    __syncwarp();
    if (does && Lane() < kArrivingLanes) barrier.Arrive();
  }

  vendor::Barrier filled_[kSlots];
  vendor::Barrier emptied_[kSlots];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_
