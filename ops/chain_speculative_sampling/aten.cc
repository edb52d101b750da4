#include <cstdint>

#include "infini/ops/chain_speculative_sampling.h"
#include "ops/kernels/sampling/aten.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

using Chain = ChainSpeculativeSampling;

// Returns whether each draft passes, whatever became of those before it.
Value Passes(const Chain::Args& args, const Value& ids, const Value& bits) {
  const Value places = ids("clamp_min", 0)("unsqueeze", 2);
  const auto of_drafts = [&](const Tensor& probs) {
    return AsProbs(Call("gather", probs, 2, places)("squeeze.dim", 2));
  };
  const Value uniform =
      As(bits("bitwise_right_shift.Tensor_Scalar", 10), DataType::kFloat64) *
      0x1p-53;
  return (ids >= 0) &
         (uniform * of_drafts(args.draft_probs) < of_drafts(args.target_probs));
}

// Returns the weights of each row's last token, which stands at `step`.
Value LastWeights(const Chain::Args& args, const Value& is_rejected,
                  const Value& step) {
  const int64_t drafts = args.draft_probs.size(1);
  const Value rows = Range(args.out.size(0), step);
  const auto at = [&](const Tensor& probs, const Value& place) {
    return AsProbs(Call("index.Tensor", probs,
                        Value::List{rows, place("squeeze.dim", 1)}));
  };
  const Value p = at(args.target_probs, step);
  if (drafts == 0) return p;
  const Value rest =
      (p - at(args.draft_probs, step("clamp_max", drafts - 1)))("clamp_min", 0);
  return Where(is_rejected & (rest("amax", kLast, true) > 0), rest, p);
}

// Draws from each row. As integers, the weights have exact sums.
Value Draw(const Value& weights, int64_t tokens, const Value& bits) {
  const Value shares = (weights / weights("amax", kLast, true))("nan_to_num");
  const Value sums = As(shares * 0x1p32, DataType::kInt64)("cumsum", 1);
  const Value point = bits % sums("narrow", 1, tokens - 1, 1)("clamp_min", 1);
  return (sums <= point)("sum.dim_IntList", kLast, true) % tokens;
}

Status AddTo(const Tensor& counter, const Value& flags) {
  if (!counter.defined()) return {};
  return Write(counter, flags("sum.dim_IntList", kLast) + counter);
}

}  // namespace

Status Compose(const Chain::Args& args) {
  const int64_t rows = args.out.size(0), drafts = args.draft_probs.size(1),
                tokens = args.draft_probs.size(2);
  if (rows == 0) return {};
  const Value given = Wide(args.draft_token_ids);
  const Value ids = Where((given >= 0) & (given < tokens), given, -1);
  const Value bits =
      RandomStreams(RandomBits(args.seed, args.offset, rows, ids), drafts + 1);
  const Value passes = Passes(args, ids, bits("narrow", 1, 1, drafts));
  const Value is_emitted = passes("cumprod", 1);
  const Value step = is_emitted("sum.dim_IntList", kLast, true);

  const Value chain = ids("constant_pad_nd", Integers{0, 1}, -1);
  const Value last =
      Draw(LastWeights(args, chain("gather", 1, step) >= 0, step), tokens,
           bits("narrow", 1, 0, 1));
  const Value out = Where(Range(drafts + 1, ids) < step, chain, -1);
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.out, out("scatter.src", 1, step, last)));
  INFINI_OPS_RETURN_IF_ERROR(
      AddTo(args.maybe_output_accepted_token_num, passes));
  return AddTo(args.maybe_output_emitted_draft_token_num, is_emitted);
}

}  // namespace infini::ops::aten
