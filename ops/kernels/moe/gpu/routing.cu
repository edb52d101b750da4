#include <cstdint>
#include <type_traits>

#include "ops/kernels/moe/chooser.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;

// Calls `visit` with this lane's share of the numbers below `count`.
template <class Visit>
INFINI_OPS_INLINE void ForOwn(int count, Visit visit) {
#pragma unroll 4
  for (int i = threadIdx.x; i < count; i += kWarp) visit(i);
}

// Reads this lane's share of `count` floats, with several loads in flight.
INFINI_OPS_INLINE void ReadOwn(View1D view, int count, float* to) {
  constexpr int kTogether = 8;
  VisitElement<kHalfAndSingle>(view.dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    for (int first = threadIdx.x; first < count; first += kTogether * kWarp) {
      T values[kTogether];
#pragma unroll
      for (int j = 0, i = first; j < kTogether; ++j, i += kWarp)
        values[j] = i < count ? ReadAt<T>(view.From(i).data) : T{};
#pragma unroll
      for (int j = 0, i = first; j < kTogether; ++j, i += kWarp)
        if (i < count) to[i] = CastTo<float>(values[j]);
    }
  });
}

// Turns logits into scores.
INFINI_OPS_INLINE void Score(Scoring scoring, int count, float* scores) {
  if (scoring == Scoring::kSigmoid)
    ForOwn(count, [&](int i) { scores[i] = 1 / (1 + Exp(-scores[i])); });
  if (scoring != Scoring::kSoftmax) return;
  float largest = -INFINITY, sum = 0;
  ForOwn(count, [&](int i) { largest = Maximum(largest, scores[i]); });
  largest = AcrossLanes(largest, Larger());
  ForOwn(count, [&](int i) { sum += scores[i] = Exp(scores[i] - largest); });
  sum = AcrossLanes(sum, Plus());
  ForOwn(count, [&](int i) { scores[i] /= sum; });
}

// A block is one warp, and has one token.
__global__ void __launch_bounds__(kWarp) ChooseForToken(const Chooser chooser) {
  extern __shared__ float scores[];  // And two more arrays as long.
  const int experts = chooser.experts;
  float *const keys = scores + experts, *const group_keys = keys + experts;
  // The groups are done with before anything is chosen.
  int* const chosen = reinterpret_cast<int*>(group_keys);
  vendor::GridDependencySync();
  ReadOwn(chooser.logits[blockIdx.x], experts, scores);
  if (chooser.bias.data) ReadOwn(chooser.bias, experts, keys);
  Score(chooser.scoring, experts, scores);
  ForOwn(experts, [&](int i) {
    keys[i] = KeyOf(scores[i], chooser.bias.data ? keys[i] : 0);
  });
  __syncthreads();
  if (chooser.kept_groups < chooser.groups) {
    ForOwn(chooser.groups, [&](int group) {
      group_keys[group] = chooser.GroupKey(keys, group);
    });
    __syncthreads();
    ForOwn(chooser.groups,
           [&](int group) { chooser.DropUnlessKept(group, group_keys, keys); });
    __syncthreads();
  }

  const auto higher = [](uint64_t a, uint64_t b) { return a > b ? a : b; };
  // A lane keeps its two best ranks, and looks again once both are chosen.
  uint64_t last = ~uint64_t{0}, best = 0, second = 0;
  float total = 0;
  for (int j = 0; j < chooser.topk; ++j) {
    if (best == 0) {
      ForOwn(experts, [&](int i) {
        const uint64_t rank = RankOf(keys[i], i);
        if (rank >= last) return;
        second = higher(second, rank < best ? rank : best);
        best = higher(best, rank);
      });
    }
    last = AcrossLanes(best, higher);
    if (best == last) {
      best = second;
      second = 0;
    }
    total += Chooser::WeightOf(scores[IndexOf(last)]);
    if (j % kWarp == Lane()) chosen[j] = IndexOf(last);
  }
  ForOwn(chooser.topk, [&](int j) {
    const int expert = chosen[j];
    chooser.Write(blockIdx.x, j, expert, scores[expert], total);
  });
}

}  // namespace

Status ChooseExperts(const Routing& routing) {
  const Chooser chooser(routing);
  if (chooser.tokens == 0) return {};
  // The compiler may read the whole pack that the last key lies in.
  const int shared_bytes =
      RoundUp(3 * chooser.experts * sizeof(float), kPackBytes);
  return LaunchWithShared(routing.logits.device().index(), ChooseForToken,
                          chooser.tokens, kWarp, shared_bytes, chooser);
}

}  // namespace infini::ops::gpu
