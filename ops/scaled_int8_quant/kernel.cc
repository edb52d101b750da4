#include "ops/kernels/quantization/quantize_kernel.h"
#include "ops/scaled_int8_quant/problem.h"

INFINI_OPS_BEGIN_KERNEL

using ScaledInt8QuantKernel =
    QuantizeKernel<ScaledInt8Quant, QuantizationOf, DataType::kInt8>;

INFINI_OPS_END_KERNEL
