#include "ops/kernels/moe/routing.h"

#include <algorithm>
#include <cmath>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {
namespace {

Status CheckGroups(const Gating& gating) {
  const int64_t experts = gating.logits.size(1);
  if (gating.groups < 1 || experts % gating.groups != 0) {
    return InvalidArgument("`num_expert_group` must divide the ", experts,
                           " experts, got ", gating.groups);
  }
  return CheckBetween("topk_group", gating.kept_groups, 1, gating.groups);
}

}  // namespace

StatusOr<std::array<TensorSpec, 3>> CheckGating(std::string_view logits_name,
                                                std::string_view bias_name,
                                                const Gating& gating,
                                                std::optional<int64_t> topk) {
  const Tensor& logits = gating.logits;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(logits_name, logits, 2));
  const int64_t tokens = logits.size(0), experts = logits.size(1);
  if (experts < 1 || experts > kMostExperts) {
    return InvalidArgument("`", logits_name, "` must have 1 to ", kMostExperts,
                           " experts, got shape ", logits.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(bias_name, gating.bias, {experts}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("is_padding", gating.is_padding, {tokens}));
  INFINI_OPS_RETURN_IF_ERROR(CheckGroups(gating));
  if (!std::isfinite(gating.scale))
    return InvalidArgument("`routed_scaling_factor` must be finite, got ",
                           gating.scale);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFits("routed_scaling_factor", gating.scale, DataType::kFloat32));
  for (const Tensor* output : {&gating.weights, &gating.ids, &gating.sources}) {
    if (!topk && output->rank() > 0) topk = output->size(-1);
  }
  if (!topk) return InvalidType("`topk` is missing, and no output shows it");
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "topk", *topk, 1, experts / gating.groups * gating.kept_groups));
  if (tokens * *topk > INT32_MAX) {
    return InvalidArgument("`", logits_name,
                           "` must give fewer than 2^31 choices, got ", *topk,
                           " for each of ", tokens, " tokens");
  }
  const Tensor::Shape shape = {tokens, *topk};
  return std::array<TensorSpec, 3>{
      {{shape, DataType::kFloat32},
       {shape, gating.ids.defined() ? gating.ids.dtype() : DataType::kInt32},
       {shape, DataType::kInt32}}};
}

}  // namespace infini::ops
