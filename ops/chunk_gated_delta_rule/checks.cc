#include "infini/ops/runtime/checks.h"
#include "ops/chunk_gated_delta_rule/problem.h"

namespace infini::ops {

StatusOr<ChunkGatedDeltaRule::Outputs> ChunkGatedDeltaRule::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckRank("ssm_state_indices", args.ssm_state_indices, 1));
  INFINI_OPS_RETURN_IF_ERROR(RuleOf(args).Check());
  return OutputsOf(args, args.v.dtype(), DataType::kFloat32);
}

Status ChunkGatedDeltaRule::CheckValues(const Args& args) {
  return RuleOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
