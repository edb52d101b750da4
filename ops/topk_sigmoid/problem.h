#ifndef INFINI_OPS_OPS_TOPK_SIGMOID_PROBLEM_H_
#define INFINI_OPS_OPS_TOPK_SIGMOID_PROBLEM_H_

#include "infini/ops/topk_sigmoid.h"
#include "ops/kernels/moe/routing.h"

namespace infini::ops {

inline Routing RoutingOf(const TopkSigmoid::Args& args) {
  return {Scoring::kSigmoid, args.gating_output, args.e_score_correction_bias,
          args.is_padding,   args.renormalize,   args.routed_scaling_factor,
          args.topk_weights, args.topk_ids,      args.token_expert_indices};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_TOPK_SIGMOID_PROBLEM_H_
