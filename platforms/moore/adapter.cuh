// Moore Threads' MUSA.

#ifndef INFINI_OPS_PLATFORMS_MOORE_ADAPTER_CUH_
#define INFINI_OPS_PLATFORMS_MOORE_ADAPTER_CUH_

#include <musa_bf16.h>
#include <musa_fp16.h>
#include <musa_runtime.h>

#define INFINI_OPS_RUNTIME(name) musa##name

namespace infini::ops::gpu::vendor {

// Before mp_31 a warp has 128 threads, but its shuffles are used 32 at a time.
inline constexpr int kWarpWidth = 32;
inline constexpr unsigned kAllLanes = ~0u;

using Float16 = __half;
using BFloat16 = __mt_bfloat16;

}  // namespace infini::ops::gpu::vendor

#include "platforms/gpu/plain_adapter.cuh"

#endif  // INFINI_OPS_PLATFORMS_MOORE_ADAPTER_CUH_
