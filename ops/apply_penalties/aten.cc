#include <cstdint>

#include "infini/ops/apply_penalties.h"
#include "ops/kernels/sampling/aten.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

// Returns how often each row of `list` has each token.
Value Counts(const Tensor& list, const Tensor& logits) {
  const Value given = Wide(list);
  const Value tokens = given("clamp", 0, logits.size(1) - 1);
  return given("new_zeros", logits.shape(), DataType::kInt32)(
      "scatter_add_", 1, tokens, As(tokens == given, DataType::kInt32));
}

}  // namespace

Status Compose(const ApplyPenalties::Args& args) {
  if (args.logits.numel() == 0) return {};
  const Value x = Wide(args.logits);
  const auto column = [&](const Operand& penalties) {
    return Column(penalties, args.logits.size(0), DataType::kFloat32, x);
  };
  const Value repetition = column(args.repetition_penalties);
  const Value scaled = Where(x > 0, x / repetition, x * repetition);
  const Value counts = Counts(args.output_tokens_tensor, args.logits);
  const Value repeated = scaled - counts * column(args.frequency_penalties) -
                         column(args.presence_penalties);
  const Value in_prompt = Counts(args.prompt_tokens_tensor, args.logits) > 0;
  return Write(args.logits,
               Where(counts > 0, repeated, Where(in_prompt, scaled, x)));
}

}  // namespace infini::ops::aten
