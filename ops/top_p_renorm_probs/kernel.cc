#include "ops/top_p_renorm_probs/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopPRenormProbsKernel =
    OneProblemKernel<TopPRenormProbs, RenormOf, RenormKernels>;

INFINI_OPS_END_KERNEL
