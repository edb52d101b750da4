#include "ops/topk_sigmoid/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopkSigmoidKernel = StatedKernel<TopkSigmoid, RoutingOf, ChooseExperts>;

INFINI_OPS_END_KERNEL
