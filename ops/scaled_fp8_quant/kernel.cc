#include "ops/kernels/quantization/quantize_kernel.h"
#include "ops/scaled_fp8_quant/problem.h"

INFINI_OPS_BEGIN_KERNEL

using ScaledFp8QuantKernel =
    QuantizeKernel<ScaledFp8Quant, QuantizationOf, DataType::kFloat8E4M3>;

INFINI_OPS_END_KERNEL
