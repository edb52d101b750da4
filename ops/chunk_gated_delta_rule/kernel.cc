#include "ops/chunk_gated_delta_rule/problem.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using ChunkGatedDeltaRuleKernel =
    StatedKernel<ChunkGatedDeltaRule, RuleOf, RunDeltaRule>;

INFINI_OPS_END_KERNEL
