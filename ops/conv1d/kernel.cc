#include "infini/ops/conv1d.h"
#include "ops/kernels/convolution/call.h"
#include "ops/kernels/convolution/conv_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Conv1dKernel =
    ConvKernel<Conv1d, ConvolutionCall::Of<1, Conv1d::Args>, ConvKernels>;

INFINI_OPS_END_KERNEL
