#include "ops/causal_conv1d_fn/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using CausalConv1dFnKernel = StatedKernel<CausalConv1dFn, ConvOf, Convolve>;

INFINI_OPS_END_KERNEL
