// Hygon's DTK, which is HIP.

#ifndef INFINI_OPS_PLATFORMS_HYGON_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_HYGON_ADAPTER_CUH_

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#define INFINI_OPS_RUNTIME(name) hip##name
#define INFINI_OPS_LANES_ARE_UNMASKED
#ifdef __gfx90a__
#define INFINI_OPS_GPU_MMA "platforms/hygon/mfma.cuh"
#endif

namespace infini::ops::gpu::vendor {

inline constexpr int kWarpWidth = 64;
#ifdef __AMDGCN_WAVEFRONT_SIZE
static_assert(__AMDGCN_WAVEFRONT_SIZE == kWarpWidth);
#endif

using Float16 = __half;
using BFloat16 = hip_bfloat16;

}  // namespace infini::ops::gpu::vendor

#include "platforms/gpu/plain_adapter.cuh"

#endif  // INFINI_OPS_PLATFORMS_HYGON_ADAPTER_CUH_
