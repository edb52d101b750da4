#include "infini/ops/runtime/checks.h"
#include "infini/ops/merge_attn_states.h"
#include "infini/ops/runtime/overlap.h"

namespace infini::ops {

StatusOr<MergeAttnStates::Outputs> MergeAttnStates::Check(const Args& args) {
  const Tensor &prefix = args.prefix_output, &scale = args.output_scale;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("prefix_output", prefix, 3));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckAlike("suffix_output", args.suffix_output, prefix));
  const Tensor::Shape lse = {prefix.size(1), prefix.size(0)};
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("prefix_lse", args.prefix_lse, lse));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("suffix_lse", args.suffix_lse, lse));
  if (scale.defined() && scale.numel() != 1) {
    return InvalidArgument("`output_scale` must have one element, got shape ",
                           scale.shape());
  }
  return OutputsOf(args,
                   scale.defined() ? DataType::kFloat8E4M3 : prefix.dtype(),
                   DataType::kFloat32);
}

Status MergeAttnStates::CheckValues(const Args& args) {
  if (args.prefill_tokens_with_context.value_or(0) < 0) {
    return InvalidArgument(
        "`prefill_tokens_with_context` must not be negative, got ",
        *args.prefill_tokens_with_context);
  }
  // The runtime lets either output be a side, which fits heads of one element.
  const Tensor& lse = args.output_lse;
  if (lse.data() && lse.numel() > 0 &&
      (SameElements(lse, args.prefix_output) ||
       SameElements(lse, args.suffix_output))) {
    return InvalidArgument(
        "`output_lse` must not overlap `prefix_output` or `suffix_output`");
  }
  return {};
}

}  // namespace infini::ops
