#include "ops/topk_sigmoid/problem.h"

namespace infini::ops {

StatusOr<TopkSigmoid::Outputs> TopkSigmoid::Check(const Args& args) {
  return CheckRouting("gating_output", "e_score_correction_bias",
                      RoutingOf(args), args.topk);
}

}  // namespace infini::ops
