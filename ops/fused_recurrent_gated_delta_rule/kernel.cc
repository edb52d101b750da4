#include "ops/fused_recurrent_gated_delta_rule/problem.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

using FusedRecurrentGatedDeltaRuleKernel =
    OneProblemKernel<FusedRecurrentGatedDeltaRule, RuleOf, DeltaRuleKernels>;

INFINI_OPS_END_KERNEL
