#ifndef INFINI_OPS_OPS_GROUPED_TOPK_PROBLEM_H_
#define INFINI_OPS_OPS_GROUPED_TOPK_PROBLEM_H_

#include "infini/ops/grouped_topk.h"
#include "ops/kernels/moe/routing.h"
#include "platforms/portable/views.h"

namespace infini::ops {

inline Routing RoutingOf(const GroupedTopk::Args& args) {
  return {args.scoring_func == 1 ? Scoring::kSigmoid : Scoring::kRaw,
          args.scores,
          args.bias,
          /*is_padding=*/kNoTensor,
          args.renormalize,
          args.routed_scaling_factor,
          args.topk_values,
          args.topk_indices,
          /*sources=*/kNoTensor,
          args.num_expert_group,
          args.topk_group};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_GROUPED_TOPK_PROBLEM_H_
