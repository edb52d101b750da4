#ifndef INFINI_OPS_PLATFORMS_GPU_LANES_CUH_
#define INFINI_OPS_PLATFORMS_GPU_LANES_CUH_

#include "platforms/gpu/launch.cuh"

namespace infini::ops::gpu {

INFINI_OPS_INLINE int Lane() { return threadIdx.x % vendor::kWarpWidth; }

// Reduces `value` over each `kLanes` neighbouring lanes. All lanes call it.
template <int kLanes = vendor::kWarpWidth, class T, class Combine>
INFINI_OPS_INLINE T AcrossLanes(T value, Combine combine) {
#pragma unroll
  for (int mask = kLanes / 2; mask > 0; mask /= 2)
    value = combine(value, vendor::ShuffleXor(value, mask));
  return value;
}

// An inclusive prefix sum.
template <class T>
INFINI_OPS_INLINE T SumUpToLane(T value) {
#pragma unroll
  for (int distance = 1; distance < vendor::kWarpWidth; distance *= 2) {
    const T below = vendor::ShuffleUp(value, distance);
    if (Lane() >= distance) value += below;
  }
  return value;
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_LANES_CUH_
