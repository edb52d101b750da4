#include "infini/ops/conv2d.h"
#include "ops/kernels/convolution/call.h"
#include "ops/kernels/convolution/conv_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv2dKernel =
    ConvKernel<Conv2d, ConvolutionCall::Of<2, Conv2d::Args>, ConvKernels>;

INFINI_OPS_END_KERNEL
