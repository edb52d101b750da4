#include "infini/ops/runtime/checks.h"
#include "ops/grouped_topk/problem.h"

namespace infini::ops {

StatusOr<GroupedTopk::Outputs> GroupedTopk::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("scoring_func", args.scoring_func, 0, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckRouting("scores", "bias", RoutingOf(args), args.topk).status());
  return OutputsOf(args, DataType::kFloat32, IdsDataType(args.topk_indices));
}

}  // namespace infini::ops
