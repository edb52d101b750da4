#include "ops/moe_wna16_gemm/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using MoeWna16GemmKernel =
    OneProblemKernel<MoeWna16Gemm, GroupedGemmOf, GroupedGemmKernels>;

INFINI_OPS_END_KERNEL
