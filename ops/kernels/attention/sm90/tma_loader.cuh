// The warps of the Hopper kernel that load `k` and `v` with TMA.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "ops/kernels/attention/sm80/task.cuh"
#include "ops/kernels/attention/sm90/boxes.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "ops/kernels/attention/sm90/tma_maps.cuh"

namespace infini::ops::gpu {

// Loads `k` or `v` of a half type. Where a step has unused rows, a second warp,
// the one that `is_clearer`, waits for it, clears their first `kValueColumns`,
// and publishes it.
template <int kValueColumns, int kKeys, int kSize, int kSlots>
class TmaLoader {
 public:
  INFINI_OPS_INLINE TmaLoader(const Problem& problem, const RowMap& map,
                              SharedRows<kKeys, kSize>* slots,
                              Pipeline<kSlots>& pipeline,
                              Pipeline<kSlots>* to_clear, bool is_clearer)
      : problem_(problem),
        map_(map),
        slots_(slots),
        pipeline_(pipeline),
        to_clear_(to_clear),
        is_clearer_(is_clearer) {}

  INFINI_OPS_INLINE void operator()(const Task& task, unsigned step,
                                    int first_key, int) {
    const KeyBoxes<kKeys> boxes(problem_, task, map_.box_rows, first_key);
    const Lookup lookup = is_clearer_ ? Lookup{} : boxes.LookUp();
    const unsigned unused = kValueColumns > 0 ? boxes.UnusedRows() : 0;
    const bool needs_clearing = kValueColumns > 0 && vendor::AnyLane(unused);
    if (!is_clearer_) {
      boxes.Load(map_, lookup, slots_, 0, pipeline_, step,
                 needs_clearing ? to_clear_->filled(cleared_steps_)
                                : pipeline_.filled(step));
    } else if (needs_clearing) {
      Clear(step, unused);
    }
    cleared_steps_ += needs_clearing;
  }

 private:
  INFINI_OPS_INLINE void Clear(unsigned step, unsigned rows) const {
    to_clear_->AwaitFilled(cleared_steps_);
    for (; rows; rows &= rows - 1) {
      slots_[pipeline_.SlotOf(step)].template Clear<kValueColumns>(
          (__ffs(rows) - 1) * vendor::kWarpWidth + Lane());
    }
    vendor::FenceAsyncProxy();
    pipeline_.Publish(step);
  }

  const Problem& problem_;
  const RowMap& map_;
  SharedRows<kKeys, kSize>* const slots_;
  Pipeline<kSlots>& pipeline_;
  Pipeline<kSlots>* const to_clear_;
  const bool is_clearer_;
  unsigned cleared_steps_ = 0;
};

inline constexpr int kWidenerWarps = 2;

// Loads `k` and `v` of float8. The warp at `index` 0 starts the copies, and the
// other two widen 32 rows each in turn.
template <class Shared>
class Float8TmaLoader {
 public:
  INFINI_OPS_INLINE Float8TmaLoader(const Problem& problem, const RowMaps& maps,
                                    Shared& shared, int index)
      : problem_(problem), maps_(maps), shared_(shared), index_(index) {}

  INFINI_OPS_INLINE void operator()(const Task& task, unsigned step,
                                    int first_key, int) const {
    const KeyBoxes<Shared::kKeys> boxes(problem_, task, maps_.keys.box_rows,
                                        first_key);
    if (index_ == 0) {
      const Lookup lookup = boxes.LookUp();
      boxes.Load(maps_.keys, lookup, shared_.keys,
                 FirstFloat8Column(Heads::kHead), shared_.key_pipeline, step,
                 shared_.landed_keys.filled(step));
      boxes.Load(maps_.values, lookup, shared_.values(),
                 FirstFloat8Column(Heads::kValue), shared_.value_pipeline(),
                 step, shared_.landed_values.filled(step));
    } else {
      const unsigned unused = boxes.UnusedRows();
      Widen(shared_.keys[shared_.landed_keys.AwaitFilled(step)], 0);
      shared_.key_pipeline.Publish(step);
      Widen(shared_.values()[shared_.landed_values.AwaitFilled(step)], unused);
      shared_.value_pipeline().Publish(step);
    }
  }

 private:
  using Heads = typename Shared::Heads;

  template <int kKeys, int kSize>
  INFINI_OPS_INLINE void Widen(SharedRows<kKeys, kSize>& slot,
                               unsigned unused) const {
#pragma unroll 1
    for (int row = (index_ - 1) * vendor::kWarpWidth + Lane(); row < kKeys;
         row += kWidenerWarps * vendor::kWarpWidth) {
      WidenRow<typename Heads::T>(slot, row, problem_.k_rows.format);
      if (unused >> row / vendor::kWarpWidth & 1)
        slot.template Clear<kSize>(row);
    }
    vendor::FenceAsyncProxy();
  }

  const Problem& problem_;
  const RowMaps& maps_;
  Shared& shared_;
  const int index_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_
