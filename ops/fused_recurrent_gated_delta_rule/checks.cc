#include "infini/ops/runtime/checks.h"
#include "ops/fused_recurrent_gated_delta_rule/problem.h"

namespace infini::ops {

StatusOr<FusedRecurrentGatedDeltaRule::Outputs>
FusedRecurrentGatedDeltaRule::Check(const Args& args) {
  if (!args.inplace_final_state) {
    return InvalidArgument(
        "`inplace_final_state` must be true; `chunk_gated_delta_rule` leaves "
        "`initial_state` as it is");
  }
  INFINI_OPS_RETURN_IF_ERROR(RuleOf(args).Check());
  return OutputsOf(args, args.v.dtype());
}

Status FusedRecurrentGatedDeltaRule::CheckValues(const Args& args) {
  return RuleOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
