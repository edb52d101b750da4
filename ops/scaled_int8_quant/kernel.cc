#include "platforms/portable/kernel.h"
#include "ops/scaled_int8_quant/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ScaledInt8QuantKernel =
    StatedKernel<ScaledInt8Quant, QuantizationOf, QuantizeRows>;

INFINI_OPS_END_KERNEL
