#include "infini/ops/runtime/checks.h"
#include "ops/grouped_topk/problem.h"

namespace infini::ops {

StatusOr<GroupedTopk::Outputs> GroupedTopk::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("scoring_func", args.scoring_func, 0, 1));
  INFINI_OPS_ASSIGN_OR_RETURN(
      specs, CheckRouting("scores", "bias", RoutingOf(args), args.topk));
  return Outputs{specs[0], specs[1]};
}

}  // namespace infini::ops
