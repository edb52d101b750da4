#include "ops/topk_softmax/problem.h"

namespace infini::ops {

StatusOr<TopkSoftmax::Outputs> TopkSoftmax::Check(const Args& args) {
  return CheckRouting("gating_output", "bias", RoutingOf(args), args.topk);
}

}  // namespace infini::ops
