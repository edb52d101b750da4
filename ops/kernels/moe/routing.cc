#include "ops/kernels/moe/routing.h"

#include <algorithm>
#include <cmath>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {
namespace {

Status CheckGroups(const Routing& routing) {
  const int64_t experts = routing.logits.size(1);
  if (routing.groups < 1 || experts % routing.groups != 0) {
    return InvalidArgument("`num_expert_group` must divide the ", experts,
                           " experts, got ", routing.groups);
  }
  return CheckBetween("topk_group", routing.kept_groups, 1, routing.groups);
}

}  // namespace

StatusOr<int64_t> CheckRouting(std::string_view logits_name,
                               std::string_view bias_name,
                               const Routing& routing,
                               std::optional<int64_t> topk) {
  const Tensor& logits = routing.logits;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(logits_name, logits, 2));
  const int64_t tokens = logits.size(0), experts = logits.size(1);
  if (experts < 1 || experts > kMostExperts) {
    return InvalidArgument("`", logits_name, "` must have 1 to ", kMostExperts,
                           " experts, got shape ", logits.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(bias_name, routing.bias, {experts}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("is_padding", routing.is_padding, {tokens}));
  INFINI_OPS_RETURN_IF_ERROR(CheckGroups(routing));
  if (!std::isfinite(routing.scale))
    return InvalidArgument("`routed_scaling_factor` must be finite, got ",
                           routing.scale);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFits("routed_scaling_factor", routing.scale, DataType::kFloat32));
  for (const Tensor* output :
       {&routing.weights, &routing.ids, &routing.sources}) {
    if (!topk && output->rank() > 0) topk = output->size(-1);
  }
  if (!topk) return InvalidType("`topk` is missing, and no output shows it");
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "topk", *topk, 1, experts / routing.groups * routing.kept_groups));
  if (tokens * *topk > INT32_MAX) {
    return InvalidArgument("`", logits_name,
                           "` must give fewer than 2^31 choices, got ", *topk,
                           " for each of ", tokens, " tokens");
  }
  return *topk;
}

}  // namespace infini::ops
