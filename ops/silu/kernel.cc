#include "infini/ops/silu.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

using SiluKernel = UnaryKernel<Silu, SiluFunctor>;

INFINI_OPS_END_KERNEL
