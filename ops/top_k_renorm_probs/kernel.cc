#include "ops/top_k_renorm_probs/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using TopKRenormProbsKernel =
    OneProblemKernel<TopKRenormProbs, RenormOf, RenormKernels>;

INFINI_OPS_END_KERNEL
