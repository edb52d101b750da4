#include "ops/topk_softmax/problem.h"

namespace infini::ops::aten {

Status Compose(const TopkSoftmax::Args& args) {
  return ChooseExperts(RoutingOf(args));
}

}  // namespace infini::ops::aten
