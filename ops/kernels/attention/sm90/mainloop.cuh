// The Hopper attention mainloop, which the consumer warpgroups run: both GEMMs
// on wgmma, in ping-pong with the online softmax.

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
// before has its values added. The two also take turns to issue wgmmas, so that
// the tensor cores serve one while the other is in its softmax.
template <class T, int kSize>
class Consumer {
 public:
  using Shared = HopperShared<kSize>;

  INFINI_OPS_INLINE Consumer(const Problem& problem, Shared& shared, int index)
      : problem_(problem), shared_(shared), index_(index) {}

  INFINI_OPS_INLINE void Run() {
    if (index_ == 1) EndTurn();
    for (unsigned n = 0;; ++n) {
      const int slot = shared_.query_pipeline.AwaitFilled(n);
      const Task& task = shared_.tasks[slot];
      // The shuffles tell the compiler that the lanes agree.
      if (vendor::Shuffle(task.tile.rows, 0) == 0) return;
      if (const int steps = vendor::Shuffle(task.steps, 0); steps > 0) {
        Attend(task, shared_.queries[slot], steps);
      } else {
        softmax_.Begin(problem_, task.tile, FirstRow());
        sums_ = {};
      }
      // No warp's wgmma may still read the queries.
      vendor::NamedBarrierSync(kFirstMeeting + index_,
                               vendor::kWarpgroupThreads);
      softmax_.Finish<T>(problem_, task.tile, FirstRow(), sums_,
                         shared_.queries[slot]);
      shared_.query_pipeline.Release(n);
    }
  }

 private:
  using Queries = typename Shared::Queries;
  using Keys = typename Shared::Keys;

  static constexpr int kRows = kHopperRows / 2;
  static constexpr int kKeys = Shared::kKeys;

  // Each consumer has two named barriers.
  static constexpr int kFirstTurn = 1;
  static constexpr int kFirstMeeting = 3;

  INFINI_OPS_INLINE void AwaitTurn() const {
    vendor::NamedBarrierSync(kFirstTurn + index_,
                             2 * vendor::kWarpgroupThreads);
  }

  INFINI_OPS_INLINE void EndTurn() const {
    vendor::NamedBarrierArrive(kFirstTurn + 1 - index_,
                               2 * vendor::kWarpgroupThreads);
  }

  // Of this warp.
  INFINI_OPS_INLINE int FirstRow() const {
    return index_ * kRows + threadIdx.x / vendor::kWarpWidth % 4 * kMmaRows;
  }

  INFINI_OPS_INLINE void Attend(const Task& task, const Queries& queries,
                                int steps) {
    constexpr int kStretch = kStretchKeys<T> / kKeys;
    OuterAccumulator<kSize> earlier;
#pragma unroll 1
    for (int done = 0;; done += kStretch) {
      Mainloop(task, queries, done, min(steps - done, kStretch));
      if (done > 0) earlier.AddTo(softmax_, sums_);
      if (steps - done <= kStretch) return;
      earlier.Set(softmax_, sums_);
    }
  }

  // Sets the sums to those of the `steps` that follow the ones `done`.
  INFINI_OPS_INLINE void Mainloop(const Task& task, const Queries& queries,
                                  int done, int steps) {
    Fragment<kKeys> scores;
    float shrink[2];
    int key = task.first_key + done * kKeys;
    shared_.key_pipeline.AwaitFilled(step_);
    IssueQk(queries, step_, scores);
    if (done == 0) softmax_.Begin(problem_, task.tile, FirstRow());
    sums_ = {};
    WaitQk<0>(step_, scores);
    softmax_.Weigh<T>(problem_, key, scores, shrink);
    scores.template Round<T>(weights_);
#pragma unroll 1
    for (; steps > 1; --steps) {
      key += kKeys;
      shared_.key_pipeline.AwaitFilled(step_ + 1);
      AwaitTurn();
      IssueQk(queries, step_ + 1, scores);
      IssuePv();
      EndTurn();
      WaitQk<1>(step_ + 1, scores);
      softmax_.Weigh<T>(problem_, key, scores, shrink);
      // ptxas moves this wait up among the powers, and hides the rest in them.
      WaitPv();
      vendor::FenceOperands(scores.values);
      scores.template Round<T>(weights_);
      sums_.Scale(shrink);
    }
    IssuePv();
    WaitPv();
  }

  INFINI_OPS_INLINE void IssueQk(const Queries& queries, unsigned step,
                                 Fragment<kKeys>& scores) {
    const vendor::Operand q(queries.address() +
                            Queries::Offset(index_ * kRows, 0));
    const vendor::Operand k(
        shared_.keys[shared_.key_pipeline.SlotOf(step)].address());
    vendor::WgmmaFence();
#pragma unroll
    for (int column = 0; column < kSize; column += 16) {
      vendor::Wgmma<T, kKeys>(scores.values, q + Queries::Offset(0, column),
                              k + Keys::Offset(0, column), /*adds=*/column > 0);
    }
    vendor::WgmmaCommit();
  }

  template <int kPending>
  INFINI_OPS_INLINE void WaitQk(unsigned step, Fragment<kKeys>& scores) {
    vendor::WgmmaWait<kPending>();
    vendor::FenceOperands(scores.values);
    shared_.key_pipeline.Release(step);
  }

  INFINI_OPS_INLINE void IssuePv() {
    constexpr int kColumns = kSize % 128 == 0 ? 128 : 64;
    const int slot = shared_.value_pipeline.AwaitFilled(step_);
    const vendor::Operand v(shared_.values[slot].address(), Keys::kPanelBytes);
    vendor::FenceOperands(sums_.values);
    vendor::FenceOperands(weights_);
    vendor::WgmmaFence();
#pragma unroll
    for (int key = 0; key < kKeys; key += 16) {
#pragma unroll
      for (int column = 0; column < kSize; column += kColumns) {
        vendor::Wgmma<T, kColumns>(sums_.From(column), weights_[key / 16],
                                   v + Keys::Offset(key, column));
      }
    }
    vendor::WgmmaCommit();
  }

  INFINI_OPS_INLINE void WaitPv() {
    vendor::WgmmaWait<0>();
    vendor::FenceOperands(sums_.values);
    vendor::FenceOperands(weights_);
    shared_.value_pipeline.Release(step_++);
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
