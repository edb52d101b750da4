#include "infini/ops/silu_and_mul.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

using SiluAndMulKernel = GatedKernel<SiluAndMul, SiluFunctor>;

INFINI_OPS_END_KERNEL
