#include "platforms/portable/kernel.h"
#include "infini/ops/conv3d.h"
#include "ops/kernels/convolution/call.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv3dKernel =
    StatedKernel<Conv3d, ConvolutionCall::Of<3, Conv3d::Args>, Convolve>;

INFINI_OPS_END_KERNEL
