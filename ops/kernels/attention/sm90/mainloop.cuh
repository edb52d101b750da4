#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_MAINLOOP_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/outer_accumulator.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/softmax.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/wgmma.cuh"

namespace infini::ops::gpu {

// One of the two warpgroups that multiply. A step's softmax runs while the step
// before has its values added. The two also take turns to start products, so
// that the tensor cores serve one while the other is in its softmax.
template <class T, int kSize>
class Consumer {
 public:
  using Shared = HopperShared<kSize>;

  INFINI_OPS_INLINE Consumer(const Problem& problem, Shared& shared, int index)
      : problem_(problem), shared_(shared), index_(index) {}

  INFINI_OPS_INLINE void Run() {
    if (index_ == 1) EndTurn();
    for (unsigned n = 0;; ++n) {
      const int slot = shared_.query_ring.AwaitFilled(n);
      const Task& task = shared_.tasks[slot];
      // The shuffles tell the compiler that the lanes agree.
      if (vendor::Shuffle(task.tile.rows, 0) == 0) return;
      if (const int steps = vendor::Shuffle(task.steps, 0); steps > 0) {
        Attend(task, shared_.queries[slot], steps);
      } else {
        softmax_.Begin(problem_, task.tile, FirstRow());
        sums_ = {};
      }
      // No warp's product may still read the queries.
      vendor::MeetAt(kFirstMeeting + index_, vendor::kWarpgroupThreads);
      softmax_.Finish<T>(problem_, task.tile, FirstRow(), sums_,
                         shared_.queries[slot]);
      shared_.query_ring.Release(n);
    }
  }

 private:
  using Queries = typename Shared::Queries;
  using Keys = typename Shared::Keys;

  static constexpr int kRows = kHopperRows / 2;
  static constexpr int kKeys = Shared::kKeys;

  // Each consumer has two numbered barriers.
  static constexpr int kFirstTurn = 1;
  static constexpr int kFirstMeeting = 3;

  INFINI_OPS_INLINE void AwaitTurn() const {
    vendor::MeetAt(kFirstTurn + index_, 2 * vendor::kWarpgroupThreads);
  }

  INFINI_OPS_INLINE void EndTurn() const {
    vendor::Pass(kFirstTurn + 1 - index_, 2 * vendor::kWarpgroupThreads);
  }

  // Of this warp.
  INFINI_OPS_INLINE int FirstRow() const {
    return index_ * kRows + threadIdx.x / vendor::kWarpWidth % 4 * kMmaRows;
  }

  INFINI_OPS_INLINE void Attend(const Task& task, const Queries& queries,
                                int steps) {
    constexpr int kStretch = kStretchKeys<T> / kKeys;
    EarlierSums<kSize> earlier;
#pragma unroll 1
    for (int done = 0;; done += kStretch) {
      AttendStretch(task, queries, done, min(steps - done, kStretch));
      if (done > 0) earlier.AddTo(softmax_, sums_);
      if (steps - done <= kStretch) return;
      earlier.Set(softmax_, sums_);
    }
  }

  // Sets the sums to those of the `steps` that follow the ones `done`.
  INFINI_OPS_INLINE void AttendStretch(const Task& task, const Queries& queries,
                                       int done, int steps) {
    Fragment<kKeys> scores;
    float shrink[2];
    int key = task.first_key + done * kKeys;
    shared_.key_ring.AwaitFilled(step_);
    StartScores(queries, step_, scores);
    if (done == 0) softmax_.Begin(problem_, task.tile, FirstRow());
    sums_ = {};
    AwaitScores<0>(step_, scores);
    softmax_.Weigh<T>(problem_, key, scores, shrink);
    scores.template Round<T>(weights_);
#pragma unroll 1
    for (; steps > 1; --steps) {
      key += kKeys;
      shared_.key_ring.AwaitFilled(step_ + 1);
      AwaitTurn();
      StartScores(queries, step_ + 1, scores);
      StartSums();
      EndTurn();
      AwaitScores<1>(step_ + 1, scores);
      softmax_.Weigh<T>(problem_, key, scores, shrink);
      // ptxas moves this wait up among the powers, and hides the rest in them.
      AwaitSums();
      vendor::Pin(scores.values);
      scores.template Round<T>(weights_);
      sums_.Scale(shrink);
    }
    StartSums();
    AwaitSums();
  }

  INFINI_OPS_INLINE void StartScores(const Queries& queries, unsigned step,
                                     Fragment<kKeys>& scores) {
    const vendor::Operand q(queries.address() +
                            Queries::Offset(index_ * kRows, 0));
    const vendor::Operand k(
        shared_.keys[shared_.key_ring.SlotOf(step)].address());
    vendor::BeginProducts();
#pragma unroll
    for (int column = 0; column < kSize; column += 16) {
      vendor::Wgmma<T, kKeys>(scores.values, q + Queries::Offset(0, column),
                              k + Keys::Offset(0, column), /*adds=*/column > 0);
    }
    vendor::CommitProducts();
  }

  template <int kPending>
  INFINI_OPS_INLINE void AwaitScores(unsigned step, Fragment<kKeys>& scores) {
    vendor::AwaitProducts<kPending>();
    vendor::Pin(scores.values);
    shared_.key_ring.Release(step);
  }

  INFINI_OPS_INLINE void StartSums() {
    constexpr int kColumns = kSize % 128 == 0 ? 128 : 64;
    const int slot = shared_.value_ring.AwaitFilled(step_);
    const vendor::Operand v(shared_.values[slot].address(), Keys::kPanelBytes);
    vendor::Pin(sums_.values);
    vendor::Pin(weights_);
    vendor::BeginProducts();
#pragma unroll
    for (int key = 0; key < kKeys; key += 16) {
#pragma unroll
      for (int column = 0; column < kSize; column += kColumns) {
        vendor::Wgmma<T, kColumns>(sums_.From(column), weights_[key / 16],
                                   v + Keys::Offset(key, column));
      }
    }
    vendor::CommitProducts();
  }

  INFINI_OPS_INLINE void AwaitSums() {
    vendor::AwaitProducts<0>();
    vendor::Pin(sums_.values);
    vendor::Pin(weights_);
    shared_.value_ring.Release(step_++);
  }

  const Problem& problem_;
  Shared& shared_;
  const int index_;
  unsigned step_ = 0;  // Whose values are next, counted over all tiles.
  OnlineSoftmax softmax_;
  uint32_t weights_[kKeys / 16][4];
  Fragment<kSize> sums_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_MAINLOOP_CUH_
