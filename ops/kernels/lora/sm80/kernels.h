// LoRA on NVIDIA's tensor cores, for weights of a half type.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_LORA_SM80_KERNELS_H_

#include "ops/kernels/lora/lora_gemm.h"

namespace infini::ops::gpu {

// For a decode batch, or a shrink to 16 columns at most.
bool SupportsSkinnyShrink(const LoraGemm& lora_gemm);
Status RunSkinnyShrink(const LoraGemm& lora_gemm);

bool SupportsMultistageShrink(const LoraGemm& lora_gemm);
Status RunMultistageShrink(const LoraGemm& lora_gemm);

// The output has the weights' dtype.
bool SupportsStreamingExpand(const LoraGemm& lora_gemm);
Status RunStreamingExpand(const LoraGemm& lora_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_LORA_SM80_KERNELS_H_
