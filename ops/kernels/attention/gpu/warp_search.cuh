// A search among the lanes of a warp. All of them make each call.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WARP_SEARCH_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WARP_SEARCH_CUH_

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu {

template <class T>
INFINI_OPS_INLINE T FromLane(T value, int lane) {
  return vendor::ShuffleXor(value, Lane() ^ lane);
}

// For 32 bits, a card may have an instruction.
template <class Count>
INFINI_OPS_INLINE Count WarpSum(Count own) {
  if constexpr (sizeof(Count) == sizeof(unsigned))
    return vendor::SumOfLanes(own);
  else
    return AcrossLanes(own, Plus());
}

template <class Count>
struct FoundUnit {
  int lane;    // The warp's width for a unit past the last.
  Count unit;  // Counted from that lane's first, or from the end of all.
};

// Each lane has `own` units, and they are laid end to end.
template <class Count>
INFINI_OPS_INLINE FoundUnit<Count> FindUnit(Count own, Count unit) {
  const Count end = SumUpToLane(own);
  const bool is_passed = end <= unit;
  return {WarpSum(int{is_passed}), unit - WarpSum(is_passed ? own : 0)};
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_WARP_SEARCH_CUH_
