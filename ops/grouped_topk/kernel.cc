#include "ops/grouped_topk/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using GroupedTopkKernel = StatedKernel<GroupedTopk, RoutingOf, ChooseExperts>;

INFINI_OPS_END_KERNEL
