#include "ops/top_p_renorm_probs/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopPRenormProbsKernel =
    StatedKernel<TopPRenormProbs, RenormOf, Renormalize>;

INFINI_OPS_END_KERNEL
