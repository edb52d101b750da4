#include "platforms/portable/kernel.h"
#include "infini/ops/conv1d.h"
#include "ops/kernels/convolution/call.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv1dKernel =
    StatedKernel<Conv1d, ConvolutionCall::Of<1, Conv1d::Args>, Convolve>;

INFINI_OPS_END_KERNEL
