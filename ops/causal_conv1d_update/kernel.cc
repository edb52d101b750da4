#include "ops/causal_conv1d_update/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using CausalConv1dUpdateKernel =
    StatedKernel<CausalConv1dUpdate, ConvOf, Convolve>;

INFINI_OPS_END_KERNEL
