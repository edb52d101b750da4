#include "ops/flash_attn_varlen_func/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using FlashAttnVarlenFuncKernel =
    OneProblemKernel<FlashAttnVarlenFunc, ProblemOf, AttentionKernels>;

INFINI_OPS_END_KERNEL
