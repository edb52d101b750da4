// NVIDIA's names for what the shared GPU launchers need. Each CUDA-like vendor
// has one such file.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "platforms/nvidia/cluster.cuh"
#include "platforms/nvidia/host.h"
#include "platforms/nvidia/launch.cuh"

namespace infini::ops::gpu::vendor {

inline constexpr int kWarpWidth = 32;

using Float16 = __half;
using BFloat16 = __nv_bfloat16;

// Returns `value` of the lane whose index differs by `mask`. All lanes call it.
template <class T>
__device__ __forceinline__ T ShuffleXor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// Returns `value` of the lane `distance` below, or the lane's own if there is
// none.
template <class T>
__device__ __forceinline__ T ShuffleUp(T value, int distance) {
  return __shfl_up_sync(0xffffffff, value, distance);
}

__device__ __forceinline__ bool AnyLane(bool condition) {
  return __any_sync(0xffffffff, condition);
}

__device__ __forceinline__ int MaxOfLanes(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(0xffffffff, value);
#else
  for (int mask = kWarpWidth / 2; mask > 0; mask /= 2)
    value = max(value, ShuffleXor(value, mask));
  return value;
#endif
}

__device__ __forceinline__ unsigned SumOfLanes(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(0xffffffff, value);
#else
  for (int mask = kWarpWidth / 2; mask > 0; mask /= 2)
    value += ShuffleXor(value, mask);
  return value;
#endif
}

// Within 2 ulp over the whole range. The exact `/` has a branch, which keeps
// the divisions of a pack from overlapping.
__device__ __forceinline__ float Divide(float a, float b) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}

// Within 1 ulp, where `x` and the result are normal numbers. Infinity gives 0.
__device__ __forceinline__ float Reciprocal(float x) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

// Returns a pack, and asks the cache for the 256 bytes that it lies in.
__device__ __forceinline__ uint4 LoadAndFetchAround(const void* from) {
  uint4 pack;
  asm volatile("ld.global.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
               : "l"(from)
               : "memory");
  return pack;
}

// Returns a reading of the card's clocks that does not repeat.
__device__ __forceinline__ uint64_t Now() {
  uint64_t nanoseconds;  // Its steps may be longer than a kernel.
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds ^ static_cast<uint64_t>(clock64()) << 32;
}

// Returns `word`, by a way that the optimizer cannot see through.
__device__ __forceinline__ unsigned Opaque(unsigned word) {
  asm volatile("" : "+r"(word));
  return word;
}

// Programmatic dependent launch (PDL). From Hopper on, a kernel may start while
// the one before it in the stream is still running, which hides its launch. So
// every kernel calls this before it touches memory: it waits for the earlier
// one, and lets the next one start. streaming.cuh has what may come sooner.
__device__ __forceinline__ void GridDependencySync() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Whether the code being compiled converts to float8 by an instruction.
#if __CUDA_ARCH__ >= 890
inline constexpr bool kEncodesFloat8 = true;
#else
inline constexpr bool kEncodesFloat8 = false;
#endif

// Returns two saturated quantized values, the first in the low byte.
template <bool kE4M3>
__device__ __forceinline__ uint16_t EncodeFloat8(float first, float second) {
  uint16_t codes;
  if constexpr (kE4M3) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;"
        : "=h"(codes)
        : "f"(first), "f"(second));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;"
        : "=h"(codes)
        : "f"(first), "f"(second));
  }
  return codes;
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_
