#ifndef INFINI_OPS_OPS_TOPK_SOFTMAX_PROBLEM_H_
#define INFINI_OPS_OPS_TOPK_SOFTMAX_PROBLEM_H_

#include "infini/ops/topk_softmax.h"
#include "ops/kernels/moe/routing.h"

namespace infini::ops {

inline Routing RoutingOf(const TopkSoftmax::Args& args) {
  return {Scoring::kSoftmax, args.gating_output, args.bias,
          args.is_padding,   args.renormalize,   /*scale=*/1,
          args.topk_weights, args.topk_indices,  args.token_expert_indices};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_TOPK_SOFTMAX_PROBLEM_H_
