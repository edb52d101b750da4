// An MoE router: a linear layer with float32 logits, and the top k of their
// softmax.

#ifndef INFINI_OPS_OPS_KERNELS_MOE_ROUTER_H_
#define INFINI_OPS_OPS_KERNELS_MOE_ROUTER_H_

#include <cstddef>

#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/plan.h"
#include "ops/kernels/moe/routing.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

struct Router {
  Tensor LogitsAt(void* data) const {
    return {data,
            {input.size(0), weight.size(0)},
            DataType::kFloat32,
            input.device()};
  }

  size_t logit_bytes() const {
    return input.size(0) * weight.size(0) * sizeof(float);
  }

  Routing RoutingOf(const Tensor& logits) const {
    static const Tensor none;
    return {Scoring::kSoftmax, logits,  none, none, renormalize,
            /*scale=*/1,       weights, ids,  none};
  }

  GemmPlan PlanGemm() const {
    return {Config(), {input, Transposed(weight), bias, LogitsAt(nullptr)}};
  }

  Status Multiply(const GemmPlan& plan, const Dispatcher<GemmProblem>& dispatch,
                  const Tensor& logits) const {
    return plan.Dispatch(dispatch, {input, weight, bias, logits});
  }

  const Tensor& input;   // [tokens, size]
  const Tensor& weight;  // [experts, size]
  const Tensor& bias;    // [experts], or left out.
  bool renormalize;

  const Tensor& weights;  // These two are [tokens, k].
  const Tensor& ids;
};

namespace gpu {
KernelTable<Router> RouterKernels();

// One kernel, for a few tokens of a half type, on a card with clusters.
bool SupportsFusedRouter(const Router& router);
Status RunFusedRouter(const Router& router);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_ROUTER_H_
