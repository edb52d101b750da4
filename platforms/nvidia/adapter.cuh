// NVIDIA's names for what the shared GPU launchers need. Each CUDA-like vendor
// has one such file.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <atomic>
#include <iterator>

namespace infini::ops::gpu::vendor {

inline constexpr int kWarpWidth = 32;

using Float16 = __half;
using BFloat16 = __nv_bfloat16;

using Error = cudaError_t;
inline constexpr Error kSuccess = cudaSuccess;

// Also clears the error, so that the caller's next CUDA call does not report
// it.
inline const char* Describe(Error error) {
  cudaGetLastError();
  return cudaGetErrorString(error);
}

inline Error GetDevice(int* index) { return cudaGetDevice(index); }
inline Error SetDevice(int index) { return cudaSetDevice(index); }

// Returns `value` of the lane whose index differs by `mask`. All lanes call it.
template <class T>
__device__ __forceinline__ T ShuffleXor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// Within 2 ulp over the whole range. The exact `/` has a branch, which keeps
// the divisions of a pack from overlapping.
__device__ __forceinline__ float Divide(float a, float b) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}

// Returns `word`, by a way that the optimizer cannot see through.
__device__ __forceinline__ unsigned Opaque(unsigned word) {
  asm volatile("" : "+r"(word));
  return word;
}

// From Hopper on, a kernel may start while the one before it in the stream is
// still running, which hides its launch. So every kernel calls this before it
// touches memory: it waits for the earlier one, and lets the next one start.
__device__ __forceinline__ void AwaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Whether the code that `device` runs has that wait. The card does not tell: it
// may run PTX for an older one. All kernels are built for the same list.
inline bool MayStartEarly(int device, const void* kernel) {
  static std::atomic<int> versions[64];
  if (device >= static_cast<int>(std::size(versions))) return false;
  if (cudaFuncAttributes attributes;
      versions[device] == 0 &&
      cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess) {
    versions[device] = attributes.ptxVersion;
  }
  return versions[device] >= 90;
}

// `device` is the current one.
inline Error Launch(const void* kernel, dim3 grid, dim3 block, void** arguments,
                    int device, void* stream) {
  cudaLaunchAttribute start_early{};
  start_early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  start_early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config{};
  config.gridDim = grid;
  config.blockDim = block;
  config.stream = static_cast<cudaStream_t>(stream);
  config.attrs = &start_early;
  config.numAttrs = MayStartEarly(device, kernel);
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

}  // namespace infini::ops::gpu::vendor

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_ADAPTER_CUH_
