// Reads of memory that a kernel passes through once.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_STREAMING_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_STREAMING_CUH_

#include "platforms/nvidia/adapter.cuh"

namespace infini::ops::gpu::vendor {

// As LoadAndFetchAround, but it leaves the SM's cache to others.
__device__ __forceinline__ uint4 LoadOnce(const void* from) {
  uint4 pack;
  asm volatile(
      "ld.global.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
      : "l"(from));
  return pack;
}

// Asks the card's cache for the line of 128 bytes that `from` lies in.
__device__ __forceinline__ void PrefetchLine(const void* from) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

// From Hopper on, asks the card's cache for whole aligned packs. That cache
// sees every write, so this may come before GridDependencySync.
__device__ __forceinline__ void Prefetch(const void* from, int bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from),
               "r"(bytes));
#endif
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_STREAMING_CUH_
