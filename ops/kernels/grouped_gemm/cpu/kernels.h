#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_KERNELS_H_

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::cpu {

// Runs the GEMM by another kernel, and then the gate.
Status RunGatedGemm(const GroupedGemm& grouped_gemm);

Status RunPackedGemm(const GroupedGemm& grouped_gemm);

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_CPU_KERNELS_H_
