// What the threads of a block, or the lanes of a warp, work out together. All
// of them make every call.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_

#include <array>

#include "ops/kernels/sampling/gpu/keys.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/row_team.cuh"

namespace infini::ops::gpu::sampling {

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

template <class T>
INFINI_OPS_INLINE T LargestOfBlock(T value) {
  __syncthreads();  // The last call's readers are done.
  return RowTeam<false>().Reduce(Greater(), std::array<T, 1>{value})[0];
}

// Fills a list in shared memory, in any order, with the items that
// `for_each(append)` gives. Returns their number, even if they do not fit.
template <class Item, int kCapacity, class ForEach>
INFINI_OPS_INLINE int Fill(Item (&list)[kCapacity], ForEach for_each) {
  __shared__ int size;
  __syncthreads();
  if (threadIdx.x == 0) size = 0;
  __syncthreads();
  for_each([&](Item item) {
    const int place = atomicAdd(&size, 1);
    if (place < kCapacity) list[place] = item;
  });
  __syncthreads();
  return size;
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_
