#include "ops/topk_sigmoid/problem.h"

namespace infini::ops {

StatusOr<TopkSigmoid::Outputs> TopkSigmoid::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(
      topk, CheckRouting("gating_output", "e_score_correction_bias",
                         RoutingOf(args), args.topk));
  Args complete = args;
  complete.topk = topk;
  return OutputsOf(complete, DataType::kFloat32, IdsDataType(args.topk_ids),
                   DataType::kInt32);
}

}  // namespace infini::ops
