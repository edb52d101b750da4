// Decode under batch invariance. It starts far sooner than the Hopper prefill,
// and gives its bits: it has the same steps, softmax and splits
// (fixed_splits.cuh), and mma.sync adds products as wgmma does.
//
// A cluster's blocks take the splits in turn, and the first folds them.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/split_kv_merge.cuh"
#include "ops/kernels/attention/sm80/kernels.h"
#include "ops/kernels/attention/sm80/simple_decode.cuh"
#include "ops/kernels/attention/sm90/fixed_split_mainloop.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {
namespace {

template <class Heads>
INFINI_OPS_INLINE void Attend(const Problem& problem, const Tile& tile,
                              int lead) {
  using Mainloop = FixedSplitMainloop<Heads>;
  constexpr int kSplitKeys = Mainloop::kSplitKeys;
  const auto [first, splits] = SplitsOf(tile.keys, kSplitKeys);
  const bool is_spread = gridDim.y > 1 && splits > 1;
  if (!is_spread && blockIdx.y > 0) return;

  auto& shared = vendor::DynamicShared<typename Mainloop::Shared>();
  const Task task(tile);
  Mainloop mainloop(problem, task, shared, lead);
  if (blockIdx.y < splits) {
    mainloop.Start(blockIdx.y == 0 ? tile.FixedStepKey(Mainloop::kKeys)
                                   : (first + blockIdx.y) * kSplitKeys);
  }
  constexpr int kRowLanes = Mainloop::kThreads / kDecodeRows;
  const int row = threadIdx.x / kRowLanes;
  const bool folds = blockIdx.y == 0 && row < tile.rows;
  MergedRow<Heads::kHead, kRowLanes> merged;
#pragma unroll 1
  for (int rest = splits; rest > 0; rest -= gridDim.y) {
    if (blockIdx.y < rest) mainloop.RunSplit();
    is_spread ? vendor::ClusterSync() : __syncthreads();
    if (folds) {
      merged.template Add</*kAtOnce=*/3, /*kFolds=*/true>(
          Heads::kHead, min(rest, gridDim.y),
          [&](int i) { return vendor::InBlock(shared.partial[row], i); });
    }
    is_spread ? vendor::RelaxedClusterSync() : __syncthreads();
  }
  if (!folds) return;
  const auto [query, head] = problem.RowOf(tile, row);
  merged.Store(problem, tile, row, query, head);
}

template <class Heads>
__global__ void __launch_bounds__(FixedSplitMainloop<Heads>::kThreads, 2)
    FixedSplitDecodeKernel(const __grid_constant__ Problem given, int lead) {
  const Problem problem = Simplified<typename Heads::T, Heads::kHead>(given);
  // The next kernel starts only at the end. Beside this one it would be left
  // with a small L1 cache, and so would those that overlap it in turn.
  vendor::GridDependencyWait();
  if constexpr (vendor::kHasWgmma) {
    ForEachTile(problem,
                [&](const Tile& tile) { Attend<Heads>(problem, tile, lead); });
  }
}

}  // namespace

bool SupportsFixedSplitDecode(const Attention& attention) {
  return is_batch_invariant() && IsSimpleDecode(attention) &&
         SupportsHopperPrefill(attention);
}

Status RunFixedSplitDecode(const Attention& a) {
  return VisitSimpleHeads(a, [&](auto heads) {
    using Mainloop = FixedSplitMainloop<decltype(heads)>;
    // A window may begin anywhere in a split.
    const int64_t most_keys =
        std::min(a.key_capacity, a.window_left + Mainloop::kSplitKeys);
    const int blocks =
        ClusterBlocksFor(a, DivideUp(most_keys, Mainloop::kSplitKeys));
    // Two blocks on an SM hide each other's waits.
    const int lead =
        a.batch * a.kv_heads * blocks <= vendor::PropertiesOf(a.device).sm_count
            ? 2
            : 1;
    return LaunchWithShared(a.device, FixedSplitDecodeKernel<decltype(heads)>,
                            dim3(a.kv_heads, blocks, a.batch),
                            Mainloop::kThreads, Mainloop::SharedBytes(lead),
                            Problem(a), lead);
  });
}

}  // namespace infini::ops::gpu
