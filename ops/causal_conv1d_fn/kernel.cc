#include "ops/causal_conv1d_fn/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using CausalConv1dFnKernel =
    OneProblemKernel<CausalConv1dFn, ConvOf, CausalConvKernels>;

INFINI_OPS_END_KERNEL
