// What the threads of a block, or the lanes of a warp, work out together. All
// of them make every call.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_

#include <array>
#include <cstdint>

#include "ops/kernels/sampling/gpu/keys.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/row_team.cuh"

namespace infini::ops::gpu::sampling {

template <class T>
INFINI_OPS_INLINE T LargestOfBlock(T value) {
  __syncthreads();  // The last call's readers are done.
  return RowTeam<false>().Reduce(Greater(), std::array<T, 1>{value})[0];
}

// Appends the items whose bits are set in `chosen`, by one atomic. `size`
// counts them even if they do not fit, and the list is then of no use. This is
// one thread's call.
template <class Item, int kCount, class Size>
INFINI_OPS_INLINE void Append(const Item (&items)[kCount], uint32_t chosen,
                              Item* list, int capacity, Size* size) {
  if (chosen == 0) return;
  const int count = __popc(chosen), start = atomicAdd(size, count);
  if (start + count > capacity) return;
  Item* next = list + start;
#pragma unroll
  for (int i = 0; i < kCount; ++i)
    if (chosen >> i & 1) *next++ = items[i];
}

// Fills a list in shared memory, in any order, and returns its size.
// `for_each(append)` calls `append(items, chosen)`.
template <class Item, int kCapacity, class ForEach>
INFINI_OPS_INLINE int Fill(Item (&list)[kCapacity], ForEach for_each) {
  __shared__ int size;
  __syncthreads();
  if (threadIdx.x == 0) size = 0;
  __syncthreads();
  for_each([&](const auto& items, uint32_t chosen) {
    Append(items, chosen, list, kCapacity, &size);
  });
  __syncthreads();
  return size;
}

}  // namespace infini::ops::gpu::sampling

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_GPU_BLOCK_CUH_
