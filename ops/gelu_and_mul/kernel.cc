#include "infini/ops/gelu_and_mul.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

using GeluAndMulKernel =
    ApproximableKernel<GeluAndMul, GatedKernel<GeluAndMul, GeluFormula>,
                       GatedKernel<GeluAndMul, TanhGeluFormula>>;

INFINI_OPS_END_KERNEL
