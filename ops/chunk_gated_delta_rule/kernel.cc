#include "ops/chunk_gated_delta_rule/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ChunkGatedDeltaRuleKernel =
    OneProblemKernel<ChunkGatedDeltaRule, RuleOf, DeltaRuleKernels>;

INFINI_OPS_END_KERNEL
