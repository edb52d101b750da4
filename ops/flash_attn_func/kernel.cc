#include "ops/flash_attn_func/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using FlashAttnFuncKernel =
    OneProblemKernel<FlashAttnFunc, ProblemOf, AttentionKernels>;

INFINI_OPS_END_KERNEL
