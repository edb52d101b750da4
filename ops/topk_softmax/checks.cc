#include "ops/topk_softmax/problem.h"

namespace infini::ops {

StatusOr<TopkSoftmax::Outputs> TopkSoftmax::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(
      topk, CheckRouting("gating_output", "bias", RoutingOf(args), args.topk));
  Args complete = args;
  complete.topk = topk;
  return OutputsOf(complete, DataType::kFloat32, IdsDataType(args.topk_indices),
                   DataType::kInt32);
}

}  // namespace infini::ops
