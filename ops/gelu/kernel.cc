#include "infini/ops/gelu.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

using GeluKernel = ApproximableKernel<Gelu, UnaryKernel<Gelu, GeluFunctor>,
                                      UnaryKernel<Gelu, TanhGeluFunctor>>;

INFINI_OPS_END_KERNEL
