#include "infini/ops/runtime/checks.h"
#include "infini/ops/moe_sum.h"

namespace infini::ops {

StatusOr<MoeSum::Outputs> MoeSum::Check(const Args& args) {
  const Tensor& input = args.input;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("input", input, 3));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("topk_ids", args.topk_ids, {input.size(0), input.size(1)}));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("expert_map", args.expert_map, 1));
  if (args.expert_map.defined() && !args.topk_ids.defined())
    return InvalidArgument("`expert_map` needs `topk_ids`, got none");
  return OutputsOf(args, input.dtype());
}

Status MoeSum::CheckValues(const Args& args) {
  if (!args.expert_map.defined()) return {};
  return CheckIndexes("topk_ids", args.topk_ids, INT64_MIN,
                      args.expert_map.size(0));
}

}  // namespace infini::ops
