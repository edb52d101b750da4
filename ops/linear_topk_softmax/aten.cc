#include "ops/kernels/gemm/aten.h"
#include "ops/linear_topk_softmax/problem.h"

namespace infini::ops::aten {

Status Compose(const LinearTopkSoftmax::Args& args) {
  const Value logits = SumsOf(args.input, args.weight, args.bias);
  const Router router = RouterOf(args);
  return ChooseExperts(router.RoutingOf(router.LogitsAt(nullptr)), logits);
}

}  // namespace infini::ops::aten
