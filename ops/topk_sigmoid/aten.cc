#include "ops/topk_sigmoid/problem.h"

namespace infini::ops::aten {

Status Compose(const TopkSigmoid::Args& args) {
  return ChooseExperts(RoutingOf(args));
}

}  // namespace infini::ops::aten
