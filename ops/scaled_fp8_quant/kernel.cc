#include "platforms/portable/kernel.h"
#include "ops/scaled_fp8_quant/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ScaledFp8QuantKernel =
    StatedKernel<ScaledFp8Quant, QuantizationOf, QuantizeRows>;

INFINI_OPS_END_KERNEL
