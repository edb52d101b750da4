#include <cstdint>
#include <string_view>

#include "infini/ops/apply_penalties.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

namespace {

Status CheckTokens(std::string_view name, const Tensor& tokens, int64_t rows) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(name, tokens, 2));
  return CheckShape(name, tokens, {rows, tokens.size(1)});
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
  return CheckIndexes("output_tokens_tensor", args.output_tokens_tensor, -1,
                      end);
}

}  // namespace infini::ops
