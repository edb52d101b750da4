// One result of a LoraGemm, in any dtype.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_GPU_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_GPU_EPILOGUE_CUH_

#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/gpu/element.cuh"

namespace infini::ops::gpu::lora {

INFINI_OPS_INLINE float Read(View1D from) {
  return LoadAs<float, kHalfAndSingle>(from.data, from.dtype);
}

INFINI_OPS_INLINE void Write(float value, View1D to) {
  StoreAs<kHalfAndSingle>(value, to.data, to.dtype);
}

// What the scaled sum is added to.
INFINI_OPS_INLINE float AddendOf(const LoraGemm& p, View1D out) {
  return p.adds ? Read(out) : -0.0f;
}

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_GPU_EPILOGUE_CUH_
