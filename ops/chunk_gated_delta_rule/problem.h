#ifndef INFINI_OPS_OPS_CHUNK_GATED_DELTA_RULE_PROBLEM_H_
#define INFINI_OPS_OPS_CHUNK_GATED_DELTA_RULE_PROBLEM_H_

#include "infini/ops/chunk_gated_delta_rule.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops {

inline DeltaRule RuleOf(const ChunkGatedDeltaRule::Args& args) {
  DeltaRule rule(args);
  rule.is_prefill = true;
  if (args.output_final_state) rule.final_states = args.final_state;
  rule.sequences.has_state = {"has_initial_state", args.has_initial_state};
  rule.sequences.writes_pool = args.ssm_state_indices.defined();
  return rule;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_CHUNK_GATED_DELTA_RULE_PROBLEM_H_
