// NVIDIA's cards as any other vendor's, with no override. It lets such a card
// test the code that the others run.

#ifndef INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_ADAPTER_CUH_

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define INFINI_OPS_RUNTIME(name) cuda##name
// Without it, the card tests the multiply-adds of a vendor that has none.
#ifndef INFINI_OPS_NO_MMA
#define INFINI_OPS_GPU_MMA "platforms/nvidia/portable_mma.cuh"
#endif

namespace infini::ops::gpu::vendor {

inline constexpr int kWarpWidth = 32;
inline constexpr unsigned kAllLanes = ~0u;

using Float16 = __half;
using BFloat16 = __nv_bfloat16;

}  // namespace infini::ops::gpu::vendor

#include "platforms/gpu/plain_adapter.cuh"

#endif  // INFINI_OPS_PLATFORMS_NVIDIA_PORTABLE_ADAPTER_CUH_
