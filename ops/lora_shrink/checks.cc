#include <cstdint>

#include "infini/ops/lora_shrink.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/lora/adapters.h"

namespace infini::ops {

StatusOr<LoraShrink::Outputs> LoraShrink::Check(const Args& args) {
  const TensorList& stacks = args.lora_a_weights;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("inputs", args.inputs, 2));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckStacks("lora_a_weights", stacks, args.inputs.size(1)));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("lora_a_weights", stacks[0], args.inputs.dtype()));
  const int64_t tokens = args.inputs.size(0), rank = stacks[0].size(-2);
  for (const Tensor& stack : stacks) {
    if (stack.size(-2) != rank) {
      return InvalidArgument("`lora_a_weights` must have ", rank,
                             " rows in each slice, got ", stack.size(-2));
    }
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("token_lora_mapping", args.token_lora_mapping, {tokens}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFactor("scaling", args.scaling, args.inputs.dtype()));
  const int64_t slices = stacks.size();
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("output_tensor", args.output_tensor, {slices, tokens, rank}));
  return Outputs{};
}

Status LoraShrink::CheckValues(const Args& args) {
  return CheckMapping(args.token_lora_mapping, args.lora_a_weights);
}

}  // namespace infini::ops
