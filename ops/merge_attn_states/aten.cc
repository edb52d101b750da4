#include <cmath>

#include "infini/ops/merge_attn_states.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const MergeAttnStates::Args& args) {
  // As [T, H, 1], with -inf for a side that has no keys.
  const auto lse_of = [](const Tensor& given) {
    const Value lse = Call("t", given)("unsqueeze", 2);
    return Where(~lse("isinf"), lse, -INFINITY);
  };
  Value prefix_lse = lse_of(args.prefix_lse);
  const Value suffix_lse = lse_of(args.suffix_lse);
  if (args.prefill_tokens_with_context) {
    const Value token = Range(args.prefix_lse.size(1), prefix_lse);
    const Value has_prefix = token < *args.prefill_tokens_with_context;
    prefix_lse = Where(has_prefix("unsqueeze", 1)("unsqueeze", 2), prefix_lse,
                       -INFINITY);
  }

  const auto term = [](const Tensor& side, const Value& lse,
                       const Value& other) {
    return Where(~lse("isinf"), Wide(side) * (lse - other)("sigmoid"), 0);
  };
  Value merged = term(args.prefix_output, prefix_lse, suffix_lse) +
                 term(args.suffix_output, suffix_lse, prefix_lse);
  if (args.output_scale.defined()) {
    merged = Saturated(merged / Call("reshape", args.output_scale, Integers()),
                       DataType::kFloat8E4M3);
  }
  INFINI_OPS_RETURN_IF_ERROR(Write(args.output, merged));
  if (!args.output_lse.defined()) return {};
  return Write(args.output_lse,
               prefix_lse("logaddexp", suffix_lse)("squeeze.dim", 2)("t"));
}

}  // namespace infini::ops::aten
