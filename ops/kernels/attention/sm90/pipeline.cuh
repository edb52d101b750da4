// The mbarrier pipelines between the Hopper kernel's producers and consumers,
// and their stages in shared memory.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_

#include "ops/kernels/attention/gpu/tiles.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {

inline constexpr int kConsumerWarps = kHopperRows / kMmaRows;

// The barriers of a queue from one warp to several. Each counts the items `n`
// for itself, and all of its lanes make each call. It is cheaper for one lane
// to arrive for all, but compute-sanitizer's racecheck cannot follow that.
template <int kSlots, int kArrivingLanes = 1>
class Pipeline {
 public:
  static constexpr int SlotOf(unsigned n) { return n % kSlots; }

  INFINI_OPS_INLINE void Open(int readers) {
    for (int i = 0; i < kSlots; ++i) {
      filled_[i].Open(kArrivingLanes);
      emptied_[i].Open(readers * kArrivingLanes);
    }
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
  INFINI_OPS_INLINE void Release(unsigned n) { Arrive(emptied_[SlotOf(n)]); }

  // For TMA to publish an item.
  INFINI_OPS_INLINE vendor::Barrier& filled(unsigned n) {
    return filled_[SlotOf(n)];
  }

 private:
  static INFINI_OPS_INLINE void Arrive(vendor::Barrier& barrier) {
    __syncwarp();
    if (Lane() < kArrivingLanes) barrier.Arrive();
  }

  vendor::Barrier filled_[kSlots];
  vendor::Barrier emptied_[kSlots];
};

// A tile, and the steps through its keys. One with no rows ends the kernel.
struct Task {
  Tile tile;
  int first_key;
  int steps;
};

using TaskPipeline = Pipeline<1, vendor::kWarpWidth>;

template <int kSize>
struct HopperShared {
  // The rows come to at most 224 KiB. Values are released later in a step than
  // keys, so they have more use for a further slot.
  static constexpr int kKeys = kSize <= 128 ? 128 : 64;
  static constexpr int kQuerySlots = kSize <= 192 ? 2 : 1;
  static constexpr int kKeySlots = kSize == 64 ? 4 : 2;
  static constexpr int kValueSlots = kSize == 64 ? 4 : 3;

  using Queries = SharedRows<kHopperRows, kSize>;
  using Keys = SharedRows<kKeys, kSize>;

  INFINI_OPS_INLINE void Open() {
    query_pipeline.Open(kConsumerWarps);
    key_pipeline.Open(kConsumerWarps);
    value_pipeline.Open(kConsumerWarps);
    task_pipeline.Open(2);
    vendor::FenceAsyncProxy();
  }

  Queries queries[kQuerySlots];  // The results leave through them too.
  Keys keys[kKeySlots];
  Keys values[kValueSlots];
  Task tasks[kQuerySlots];  // Those of the queries.
  Task next_task;           // For the two warps that load keys and values.

  Pipeline<kQuerySlots, vendor::kWarpWidth> query_pipeline;
  Pipeline<kKeySlots> key_pipeline;
  Pipeline<kValueSlots> value_pipeline;
  TaskPipeline task_pipeline;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PIPELINE_CUH_
