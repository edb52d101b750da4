#include "ops/topk_softmax/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopkSoftmaxKernel = StatedKernel<TopkSoftmax, RoutingOf, ChooseExperts>;

INFINI_OPS_END_KERNEL
