#include "ops/convolution/problem.h"
#include "ops/kernels/convolution/conv_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ConvolutionKernel = ConvKernel<Convolution, CallOf, ConvKernels>;

INFINI_OPS_END_KERNEL
