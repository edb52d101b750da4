#include "platforms/portable/kernel.h"
#include "ops/convolution/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ConvolutionKernel = StatedKernel<Convolution, CallOf, Convolve>;

INFINI_OPS_END_KERNEL
