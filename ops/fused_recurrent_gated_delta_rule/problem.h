#ifndef INFINI_OPS_OPS_FUSED_RECURRENT_GATED_DELTA_RULE_PROBLEM_H_
#define INFINI_OPS_OPS_FUSED_RECURRENT_GATED_DELTA_RULE_PROBLEM_H_

#include "infini/ops/fused_recurrent_gated_delta_rule.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops {

inline DeltaRule RuleOf(const FusedRecurrentGatedDeltaRule::Args& args) {
  DeltaRule rule(args);
  rule.sequences.accepted = {"num_accepted_tokens", args.num_accepted_tokens};
  if (args.ssm_state_indices.rank() == 2)
    rule.sequences.kept = args.ssm_state_indices.size(1);
  return rule;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FUSED_RECURRENT_GATED_DELTA_RULE_PROBLEM_H_
