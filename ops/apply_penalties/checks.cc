#include <cstdint>
#include <string_view>

#include "infini/ops/apply_penalties.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/sampling/checks.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

namespace {

Status CheckTokens(std::string_view name, const Tensor& tokens, int64_t rows) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(name, tokens, 2));
  return CheckShape(name, tokens, {rows, tokens.size(1)});
}

// Any other penalty would turn a masked logit into NaN or infinity. That of a
// row of padding, which has no token, may be anything.
Status CheckRepetitionIsPositive(const ApplyPenalties::Args& args) {
  if (!args.logits.device().is_cpu() || args.logits.numel() == 0) return {};
  const auto has_tokens = [&](const Tensor& tokens, int64_t row) {
    for (int64_t i = 0; i < tokens.size(1); ++i) {
      const int64_t token = IndexAt(View2D::Of(tokens)[row], i);
      if (token >= 0 && token < args.logits.size(1)) return true;
    }
    return false;
  };
  for (int64_t row = 0; row < args.logits.size(0); ++row) {
    const double penalty = SettingOf(args.repetition_penalties, row);
    if (!(penalty > 0) && (has_tokens(args.prompt_tokens_tensor, row) ||
                           has_tokens(args.output_tokens_tensor, row)))
      return InvalidArgument("`repetition_penalties` must be positive, got ",
                             penalty);
  }
  return {};
}

}  // namespace

StatusOr<ApplyPenalties::Outputs> ApplyPenalties::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("logits", args.logits, 2));
  const int64_t rows = args.logits.size(0);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckTokens("prompt_tokens_tensor", args.prompt_tokens_tensor, rows));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckTokens("output_tokens_tensor", args.output_tokens_tensor, rows));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckOneOrEach("presence_penalties", args.presence_penalties, rows));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckOneOrEach("frequency_penalties", args.frequency_penalties, rows));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckOneOrEach("repetition_penalties", args.repetition_penalties, rows));
  return Outputs{};
}

Status ApplyPenalties::CheckValues(const Args& args) {
  const int64_t end = args.logits.size(1) + 1;
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("prompt_tokens_tensor", args.prompt_tokens_tensor, -1, end));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("output_tokens_tensor", args.output_tokens_tensor, -1, end));
  return CheckRepetitionIsPositive(args);
}

}  // namespace infini::ops
