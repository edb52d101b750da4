#include "ops/chunk_gated_delta_rule/problem.h"

namespace infini::ops::aten {

Status Compose(const ChunkGatedDeltaRule::Args& args) {
  return RunDeltaRule(RuleOf(args));
}

}  // namespace infini::ops::aten
