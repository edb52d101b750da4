// The warps of the Hopper kernel that gather what no box can hold: small
// pages, sparse keys, and MLA's float8.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_GATHERER_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_GATHERER_CUH_

#include <cstdint>

#include "ops/kernels/attention/scaled_latent.h"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/row_loads.cuh"
#include "ops/kernels/attention/sm80/task.cuh"
#include "ops/kernels/attention/sm90/shared.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/streaming.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

// The warps take 8 rows each in turn. A step's keys are widened while its
// values arrive, and those while the next keys do. MLA's keys are left for the
// consumers to widen.
template <class Shared, Format kFormat>
class Gatherer {
 public:
  INFINI_OPS_INLINE Gatherer(const Problem& problem, Shared& shared, int index)
      : problem_(problem), shared_(shared), index_(index) {}

  INFINI_OPS_INLINE void operator()(const Task& task, unsigned step, int key,
                                    int next) {
    if (!goes_on_) LookUp(task, key);
    Place places[kRounds];
#pragma unroll
    for (int i = 0; i < kRounds; ++i)
      places[i] = problem_.PlaceOf(task, lookups_[i]);
    const bool has_step_pending = goes_on_;
    goes_on_ = next < task.keys.end;
    if (goes_on_) LookUp(task, next);
    if constexpr (Heads::kValuesAreKeys) {
      if (has_step_pending) HandOver(step - 1);
      have_slots_ = places[0].page >= 0 || RowOf(Lane()) >= kKeys;
      if constexpr (kFormat == Format::kHalf) {
        StartKeys(task, places, step);
        if (goes_on_) Prefetch(task);
      } else {
        StartFloat8Keys(KeyIn(problem_.k, task, places[0]), step);
      }
      if (!goes_on_) HandOver(step);
    } else {
      StartKeys(task, places, step);
      if (has_step_pending)
        Finish<1>(shared_.values(), shared_.value_pipeline(), step - 1);
      Start(task, places, problem_.v, problem_.v_rows.size, shared_.values(),
            shared_.value_pipeline(), step);
      Finish<1>(shared_.keys, shared_.key_pipeline, step);
      if (!goes_on_)
        Finish<0>(shared_.values(), shared_.value_pipeline(), step);
    }
  }

 private:
  using Heads = typename Shared::Heads;
  using T = typename Heads::T;
  static constexpr int kKeys = Shared::kKeys;
  static constexpr int kOwnRows = DivideUp(kKeys, 8 * kGatherWarps) * 8;
  static constexpr int kRounds = DivideUp(kOwnRows, vendor::kWarpWidth);

  // The step's row that is this warp's `own`-th.
  INFINI_OPS_INLINE int RowOf(int own) const {
    return (own / 8 * kGatherWarps + index_) * 8 + own % 8;
  }

  INFINI_OPS_INLINE void LookUp(const Task& task, int first_key) {
#pragma unroll
    for (int i = 0; i < kRounds; ++i) {
      const int row = RowOf(i * vendor::kWarpWidth + Lane());
      lookups_[i] =
          problem_.LookUp(task, row < kKeys ? first_key + row : task.keys.end);
    }
  }

  // With only two slots, nothing else hides the wait for memory.
  INFINI_OPS_INLINE void Prefetch(const Task& task) const {
    constexpr int kBytes = Heads::kHead * sizeof(T);
    const char* const row =
        KeyIn(problem_.k, task, problem_.PlaceOf(task, lookups_[0]));
    if (!row || problem_.k_rows.size < Heads::kHead) return;
#pragma unroll
    for (int i = 0; i < kBytes + 112; i += 128)
      vendor::PrefetchLine(row + min(i, kBytes - 1));
  }

  template <class Rows, class AnyPipeline>
  INFINI_OPS_INLINE void Start(const Task& task, const Place (&places)[kRounds],
                               const Strided& array, int size, Rows* slots,
                               AnyPipeline& pipeline, unsigned step) const {
    const char* sources[kRounds];
#pragma unroll
    for (int i = 0; i < kRounds; ++i)
      sources[i] = KeyIn(array, task, places[i]);
    Rows& slot = slots[pipeline.AwaitEmpty(step)];
#pragma unroll
    for (int own = 0; own < kOwnRows; own += 8) {
      if (own + 8 < kOwnRows || RowOf(own) < kKeys)
        StartEight<T, kFormat>(slot, RowOf(own),
                               sources[own / vendor::kWarpWidth], size,
                               own % vendor::kWarpWidth);
    }
    vendor::CommitCopies();
  }

  template <int kPending, class Rows, class AnyPipeline>
  INFINI_OPS_INLINE void Finish(Rows* slots, AnyPipeline& pipeline,
                                unsigned step) const {
    vendor::AwaitCopies<kPending>();
    WidenEights<T, kFormat>(slots[pipeline.SlotOf(step)], RowOf(0), kKeys,
                            8 * kGatherWarps);
    vendor::FenceAsyncProxy();
    pipeline.Publish(step);
  }

  INFINI_OPS_INLINE void StartKeys(const Task& task,
                                   const Place (&places)[kRounds],
                                   unsigned step) const {
    Start(task, places, problem_.k, problem_.k_rows.size, shared_.keys,
          shared_.key_pipeline, step);
  }

  // Each lane has TMA copy one of MLA's keys. With cp.async, the consumers'
  // reads of shared memory would wait behind the copies.
  INFINI_OPS_INLINE void StartFloat8Keys(const char* source,
                                         unsigned step) const {
    const int bytes = kFormat == Format::kScaledLatent ? ScaledLatent::kBytes
                                                       : problem_.k_rows.size;
    const int row = RowOf(Lane());
    auto& slot = shared_.keys[shared_.key_pipeline.AwaitEmpty(step)];
    vendor::Barrier& filled = shared_.key_pipeline.filled(step);
    const int count = __popc(vendor::Ballot(source));
    if (Lane() == 0) filled.ArriveAndExpect(count * bytes);
    __syncwarp();
    char* const to = Shared::Float8Key(slot, min(row, kKeys - 1));
    if (source) {
      vendor::TmaLoad(vendor::SharedAddress(to), source, bytes, filled);
    } else if (row < kKeys) {
#pragma unroll 1
      for (int i = 0; i < bytes; i += kPackBytes)
        *reinterpret_cast<uint4*>(to + i) = {};
    }
    __syncwarp();
  }

  INFINI_OPS_INLINE void HandOver(unsigned step) const {
    static_assert(kRounds == 1);
    if (kFormat == Format::kHalf)
      Finish<0>(shared_.keys, shared_.key_pipeline, step);
    if (Shared::SyncsAtKeys(problem_)) Shared::SyncAtKeys(have_slots_);
  }

  const Problem& problem_;
  Shared& shared_;
  const int index_;
  bool goes_on_ =
      false;  // The last step's task has another, which is looked up.
  Lookup lookups_[kRounds];
  bool have_slots_ = true;  // Of the last step.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_GATHERER_CUH_
