#include "ops/top_k_renorm_probs/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopKRenormProbsKernel =
    StatedKernel<TopKRenormProbs, RenormOf, Renormalize>;

INFINI_OPS_END_KERNEL
