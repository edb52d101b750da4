// The LoRA kernels that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_LORA_GPU_KERNELS_H_

#include "ops/kernels/lora/lora_gemm.h"

namespace infini::ops::gpu {

// A GEMV for each token. The inputs are float32, or like the weights.
bool SupportsBgmv(const LoraGemm& lora_gemm);
Status RunBgmv(const LoraGemm& lora_gemm);

// Whether that also beats tensor cores, whose kernels first group the tokens.
bool SuitsBgmv(const LoraGemm& lora_gemm);

// Takes any layout and dtype.
Status RunSimtLoraGemm(const LoraGemm& lora_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_LORA_GPU_KERNELS_H_
