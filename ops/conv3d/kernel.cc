#include "infini/ops/conv3d.h"
#include "ops/kernels/convolution/call.h"
#include "ops/kernels/convolution/conv_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv3dKernel =
    ConvKernel<Conv3d, ConvolutionCall::Of<3, Conv3d::Args>, ConvKernels>;

INFINI_OPS_END_KERNEL
