#include "infini/ops/gelu_and_mul.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

using GeluAndMulKernel =
    ApproximableKernel<GeluAndMul, GatedKernel<GeluAndMul, GeluFunctor>,
                       GatedKernel<GeluAndMul, TanhGeluFunctor>>;

INFINI_OPS_END_KERNEL
