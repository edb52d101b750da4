#include "ops/fused_recurrent_gated_delta_rule/problem.h"

namespace infini::ops::aten {

Status Compose(const FusedRecurrentGatedDeltaRule::Args& args) {
  return RunDeltaRule(RuleOf(args));
}

}  // namespace infini::ops::aten
