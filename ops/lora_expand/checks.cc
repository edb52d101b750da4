#include <cstdint>

#include "infini/ops/lora_expand.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/lora/adapters.h"

namespace infini::ops {

StatusOr<LoraExpand::Outputs> LoraExpand::Check(const Args& args) {
  const TensorList& stacks = args.lora_b_weights;
  const Tensor& out = args.output_tensor;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("inputs", args.inputs, 3));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("output_tensor", out, 2));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckRank("token_lora_mapping", args.token_lora_mapping, 1));
  const int64_t slices = stacks.size(), tokens = out.size(0),
                rank = args.inputs.size(2);
  INFINI_OPS_RETURN_IF_ERROR(CheckStacks("lora_b_weights", stacks, rank));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("inputs", args.inputs, {slices, tokens, rank}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("token_lora_mapping", args.token_lora_mapping, {tokens}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("offset_start", args.offset_start, 0, out.size(1)));
  int64_t left = args.offset_start;
  for (const Tensor& stack : stacks) {
    if (stack.size(-2) > out.size(1) - left) {
      return InvalidArgument("`output_tensor` must have room for a slice of ",
                             stack.size(-2), " from column ", left,
                             ", got shape ", out.shape());
    }
    left += stack.size(-2);
  }
  return Outputs{};
}

Status LoraExpand::CheckValues(const Args& args) {
  return CheckMapping(args.token_lora_mapping, args.lora_b_weights);
}

}  // namespace infini::ops
