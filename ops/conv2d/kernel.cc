#include "platforms/portable/kernel.h"
#include "infini/ops/conv2d.h"
#include "ops/kernels/convolution/call.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv2dKernel =
    StatedKernel<Conv2d, ConvolutionCall::Of<2, Conv2d::Args>, Convolve>;

INFINI_OPS_END_KERNEL
