#include "infini/ops/runtime/checks.h"
#include "infini/ops/fused_experts.h"
#include "ops/fused_experts/layer.h"

namespace infini::ops {
namespace {

Status CheckStack(std::string_view name, const Tensor& weights,
                  DataType dtype) {
  if (weights.dtype() == DataType::kUInt8)
    return CheckPacked(name, weights, /*is_stack=*/true);
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(name, weights, 3));
  return CheckDataType(name, weights, dtype);
}

Status CheckWeights(const FusedExperts::Args& args) {
  const DataType dtype = args.hidden_states.dtype();
  INFINI_OPS_RETURN_IF_ERROR(CheckStack("w1", args.w1, dtype));
  INFINI_OPS_RETURN_IF_ERROR(CheckStack("w2", args.w2, dtype));
  const ExpertWeights w1(args.w1), w2(args.w2);
  const int64_t experts = args.w1.size(0), width = args.hidden_states.size(1);
  if (w1.k != width || w1.n % 2 != 0) {
    return InvalidArgument("`w1` must hold matrices of (2N, ", width,
                           "), got (", w1.n, ", ", w1.k, ")");
  }
  if (args.w2.size(0) != experts || w2.n != width || w2.k != w1.n / 2) {
    return InvalidArgument("`w2` must hold ", experts, " matrices of (", width,
                           ", ", w1.n / 2, "), got ", args.w2.size(0), " of (",
                           w2.n, ", ", w2.k, ")");
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("w1_bias", args.w1_bias, {experts, w1.n}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("w2_bias", args.w2_bias, {experts, w2.n}));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("w1_bias", args.w1_bias, dtype));
  return CheckDataType("w2_bias", args.w2_bias, dtype);
}

Status CheckRouting(const FusedExperts::Args& args) {
  const Tensor& ids = args.topk_ids;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("expert_map", args.expert_map, 1));
  const int64_t count = IdsOf(args);
  if (count < 1 || count > kMostExperts) {
    return InvalidArgument("`", args.expert_map.defined() ? "expert_map" : "w1",
                           "` must have from 1 to ", kMostExperts,
                           " experts, got ", count);
  }
  if (args.w1.size(0) > count) {
    return InvalidArgument("`expert_map` must have at least the ",
                           args.w1.size(0), " experts of `w1`, got ", count);
  }
  if (args.global_num_experts != -1 && args.global_num_experts != count) {
    return InvalidArgument("`global_num_experts` must be -1 or ", count,
                           ", got ", args.global_num_experts);
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckChoices(ids, args.expert_map, count));
  const Tensor::Shape shape = {args.hidden_states.size(0), ids.size(1)};
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("topk_ids", ids, shape));
  if (ids.size(1) > kMostExperts) {
    return InvalidArgument("`topk_ids` must have at most ", kMostExperts,
                           " choices for a token, got shape ", ids.shape());
  }
  return CheckShape("topk_weights", args.topk_weights, shape);
}

}  // namespace

StatusOr<FusedExperts::Outputs> FusedExperts::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("hidden_states", args.hidden_states, 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckWeights(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckRouting(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckGateOptions(args));
  return OutputsOf(args, args.hidden_states.dtype());
}

Status FusedExperts::CheckValues(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("topk_ids", args.topk_ids, INT64_MIN, IdsOf(args)));
  return CheckIndexes("expert_map", args.expert_map, INT64_MIN,
                      args.w1.size(0));
}

}  // namespace infini::ops
