#include "ops/kernels/moe/choices.h"

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

Status CheckChoices(const Tensor& topk_ids, const Tensor& expert_map,
                    int64_t experts) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("topk_ids", topk_ids, 2));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("num_experts", experts, 1, kMostExperts));
  if (topk_ids.numel() > kMostPairs) {
    return InvalidArgument("`topk_ids` must have at most 2^30 elements, got ",
                           topk_ids.shape());
  }
  return CheckShape("expert_map", expert_map, {experts});
}

Status CheckChosenIds(const Tensor& topk_ids, const Tensor& expert_map,
                      int64_t experts) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("topk_ids", topk_ids, INT64_MIN, experts));
  return CheckIndexes("expert_map", expert_map, INT64_MIN, experts);
}

}  // namespace infini::ops
