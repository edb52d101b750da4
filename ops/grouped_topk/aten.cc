#include "ops/grouped_topk/problem.h"

namespace infini::ops::aten {

Status Compose(const GroupedTopk::Args& args) {
  return ChooseExperts(RoutingOf(args));
}

}  // namespace infini::ops::aten
