// A narrow row in its block's stage, as a row-wise program sees it on a GPU.
//
// Where such rows are many, this takes fewer accesses and instructions than
// HeldRow and StreamedRow, whose sums it repeats bit for bit. Their team is one
// or more groups of `kNarrowStep` neighbours. Here a row has only that many
// lanes, which stand in for each group in turn.

#ifndef INFINI_OPS_PLATFORMS_GPU_STAGED_ROW_CUH_
#define INFINI_OPS_PLATFORMS_GPU_STAGED_ROW_CUH_

#include <algorithm>
#include <cstdint>

#include "platforms/gpu/row_cut.cuh"
#include "platforms/gpu/row_stage.cuh"
#include "platforms/gpu/row_team.cuh"

namespace infini::ops::gpu {

template <class RowKernel, class T>
class StagedRow {
 public:
  using Stage = RowStage<RowKernel, T>;
  using Value = Compute<T>;

  // The thread's row among the block's. Those of a warp are spaced, so that
  // fewer of them start in one bank.
  static INFINI_OPS_INLINE uint32_t Index() {
    constexpr int kWarpRows = vendor::kWarpWidth / kNarrowStep;
    const uint32_t i = threadIdx.x / kNarrowStep;
    return i % kWarpRows * (kStagedRows / kWarpRows) + i / kWarpRows;
  }

  INFINI_OPS_INLINE StagedRow(const Stage& stage, int groups, int visible)
      : stage_(stage),
        row_(stage.row(Index())),
        groups_(groups),
        visible_(visible) {}

  INFINI_OPS_INLINE Value width() const { return stage_.width(); }

  template <class Op, class... Functions>
  INFINI_OPS_INLINE auto Reduce(Op op, Functions... functions) const {
    auto totals = Identities<Value>(op, functions...);
#pragma unroll 1
    for (int group = 0; group < groups_; ++group) {
      const auto of_group =
          AcrossOwnLanes(op, OfMember(group, op, functions...));
      if (groups_ == 1) return of_group;
      if (group == lane()) totals = of_group;
    }
    return AcrossOwnLanes(op, totals);
  }

  template <class Function>
  INFINI_OPS_INLINE void Write(Function function) const {
#pragma unroll 1
    for (int first = lane(); first < stage_.width(); first += kRun) {
      ForEachElement(first, stage_.width(), [&](int, int column) {
        const Value result = WithParameters<RowKernel::kParameters>(
            function, CastTo<Value>(row_[column]),
            [&](int p) { return stage_.parameter(p)[column]; });
        const bool is_hidden = RowKernel::kCausal && column >= visible_;
        row_[column] = CastTo<T>(is_hidden ? Value{0} : result);
      });
    }
  }

 private:
  static constexpr int kSize = kPackSize<T>;
  static constexpr int kRun = kSize * kNarrowStep;  // A pack of each lane.
  static_assert(vendor::kWarpWidth / kNarrowStep <= kNarrowStep,
                "Each group needs a lane to keep its total.");

  static INFINI_OPS_INLINE int lane() { return threadIdx.x % kNarrowStep; }

  template <class Op, class Totals>
  static INFINI_OPS_INLINE Totals AcrossOwnLanes(Op op, Totals totals) {
    return AcrossNeighbours<kNarrowStep>(op, totals, kNarrowStep);
  }

  // Calls `visit(k, column)` for the elements before `end` of the pack whose
  // first column is `first`.
  template <class Visit>
  static INFINI_OPS_INLINE void ForEachElement(int first, int end,
                                               Visit visit) {
    if (first - lane() + kRun <= end) {
#pragma unroll
      for (int k = 0; k < kSize; ++k) visit(k, first + k * kNarrowStep);
      return;
    }
#pragma unroll
    for (int k = 0; k < kSize; ++k) {
      if (first + k * kNarrowStep >= end) break;
      visit(k, first + k * kNarrowStep);
    }
  }

  // Returns what the thread's member of `group` has before its team reduces.
  // Its packs go to the two chains in turn.
  template <class Op, class... Functions>
  INFINI_OPS_INLINE auto OfMember(int group, Op op,
                                  Functions... functions) const {
    constexpr int kCount = sizeof...(functions);
    auto next = Identities<Value>(op, functions...), last = next;
#pragma unroll 1
    for (int first = group * kRun + lane(); first < visible_;
         first += groups_ * kRun) {
      Value terms[kCount][kSize];
#pragma unroll
      for (int k = 0; k < kCount * kSize; ++k)
        terms[k / kSize][k % kSize] = Op::kIdentity;
      ForEachElement(first, visible_, [&](int k, int column) {
        int i = 0;
        ((terms[i++][k] = functions(CastTo<Value>(row_[column]))), ...);
      });
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Value total = op(next[i], InHalves(op, terms[i]));
        next[i] = last[i];
        last[i] = total;
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) next[i] = op(next[i], last[i]);
    return next;
  }

  const Stage& stage_;
  T* row_;
  int groups_;
  int visible_;
};

// Threads past the last row work on what the stage happens to hold.
template <class RowKernel, class T>
__global__ void __launch_bounds__(kStageThreads)
    RunStagedRows(RowKernel row_kernel, RowIndexer<RowKernel> rows,
                  RowViews first, unsigned groups) {
  using Row = StagedRow<RowKernel, T>;
  const uint32_t start = blockIdx.x * kStagedRows;
  const RowViews views = RowAt<RowKernel>(rows, first, start);
  const RowStage<RowKernel, T> stage(
      views, std::min<uint32_t>(+kStagedRows, rows.size() - start));
  int visible = first.width;
  if constexpr (RowKernel::kCausal) {
    const RowViews own = RowAt<RowKernel>(rows, first, start + Row::Index());
    visible = std::clamp<int64_t>(own.visible, 0, visible);
  }
  Row row(stage, groups, visible);
  vendor::GridDependencySync();
  stage.Load();
  __syncthreads();
  row_kernel(row, views);
  __syncthreads();
  stage.Store();
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_STAGED_ROW_CUH_
