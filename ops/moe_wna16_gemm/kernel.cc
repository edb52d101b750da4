#include "platforms/portable/kernel.h"
#include "ops/moe_wna16_gemm/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using MoeWna16GemmKernel =
    StatedKernel<MoeWna16Gemm, GroupedGemmOf, RunGroupedGemm>;

INFINI_OPS_END_KERNEL
