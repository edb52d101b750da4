#include "ops/causal_conv1d_update/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using CausalConv1dUpdateKernel =
    OneProblemKernel<CausalConv1dUpdate, ConvOf, CausalConvKernels>;

INFINI_OPS_END_KERNEL
