// The warps of the Hopper kernel that load `k` or `v` with TMA.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "ops/kernels/attention/sm80/task.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "ops/kernels/attention/sm90/tma_maps.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

// A box may bring keys that are not in use, which may be NaN. The softmax hides
// their scores, but the first `kValueColumns` of such rows must be cleared. A
// second warp, the one that `is_clearer`, waits for those steps and publishes
// them.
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
    // A lane finds each box. Page -1 is outside the tensor, and gives zeros.
    const int row = Lane() * map_.box_rows, key = first_key + row;
    const bool is_read =
        !is_clearer_ && row < kKeys &&
        max(key, task.keys.begin) < min(key + map_.box_rows, task.keys.end);
    const Lookup lookup = problem_.LookUp(task, key, is_read);
    const unsigned unused = kValueColumns > 0 ? UnusedRows(task, first_key) : 0;
    const bool needs_clearing = kValueColumns > 0 && vendor::AnyLane(unused);
    if (!is_clearer_) {
      Load(task, step, row, problem_.PlaceOf(task, lookup),
           needs_clearing ? to_clear_->filled(cleared_steps_)
                          : pipeline_.filled(step));
    } else if (needs_clearing) {
      Clear(step, unused);
    }
    cleared_steps_ += needs_clearing;
  }

 private:
  INFINI_OPS_INLINE void Load(const Task& task, unsigned step, int row,
                              Place place, vendor::Barrier& barrier) const {
    const int page = min(place.page, map_.last_outer);
    const int head = min(task.kv_head, map_.last_head);
    auto& slot = slots_[pipeline_.AwaitEmpty(step)];
    if (Lane() == 0) barrier.ArriveAndExpect(sizeof(slot));
    __syncwarp();
    if (row < kKeys) {
#pragma unroll
      for (int column = 0; column < kSize; column += kPanelColumns) {
        vendor::TmaLoad(slot.address() + slot.Offset(row, column), map_.tensor,
                        column, place.position, head, page, barrier);
      }
    }
    __syncwarp();
  }

  INFINI_OPS_INLINE void Clear(unsigned step, unsigned rows) const {
    to_clear_->AwaitFilled(cleared_steps_);
    for (; rows; rows &= rows - 1) {
      slots_[pipeline_.SlotOf(step)].template Clear<kValueColumns>(
          (__ffs(rows) - 1) * vendor::kWarpWidth + Lane());
    }
    vendor::FenceAsyncProxy();
    pipeline_.Publish(step);
  }

  // Returns a bit for each 32nd row from the lane's.
  INFINI_OPS_INLINE unsigned UnusedRows(const Task& task, int first_key) const {
    const auto in_use =
        problem_.Visible(task.sequence, 0, task.sequence.queries);
    // TMA gives zeros past the tensor's end, and past the tile's last box.
    const bool ends_tensor =
        task.sequence.first_key + in_use.end == problem_.key_capacity;
    const int box_end =
        problem_.table ? task.keys.end +
                             ((first_key - task.keys.end) & (map_.box_rows - 1))
                       : first_key + kKeys;
    const int end = ends_tensor ? min(box_end, in_use.end) : box_end;
    const bool is_masked = task.MayMaskOut(problem_, first_key, kKeys);
    if (!is_masked && in_use.begin <= first_key &&
        min(first_key + kKeys, end) <= in_use.end)
      return 0;
    unsigned unused = 0;
#pragma unroll 1
    for (int row = Lane(); row < min(kKeys, end - first_key);
         row += vendor::kWarpWidth) {
      const int key = first_key + row;
      if (key < in_use.begin || key >= in_use.end ||
          (is_masked && problem_.IsMaskedOut(task, key)))
        unused |= 1u << row / vendor::kWarpWidth;
    }
    return unused;
  }

  const Problem& problem_;
  const RowMap& map_;
  SharedRows<kKeys, kSize>* const slots_;
  Pipeline<kSlots>& pipeline_;
  Pipeline<kSlots>* const to_clear_;
  const bool is_clearer_;
  unsigned cleared_steps_ = 0;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TMA_LOADER_CUH_
