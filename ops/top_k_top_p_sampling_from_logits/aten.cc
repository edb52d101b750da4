#include <cfloat>
#include <cmath>
#include <cstdint>

#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "ops/kernels/sampling/aten.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

using Sampling = TopKTopPSamplingFromLogits;

// `logits` fall along each row in all of these.
Value BelowLargest(const Value& logits) {
  const Value largest = logits("narrow", 1, 0, 1);
  return Where(logits < largest, logits - largest, 0);
}

// Returns the weights of the tokens that may be drawn, as integers, so that
// their sums are exact.
Value KeptWeights(const Sampling::Args& args, const Value& logits) {
  const auto column = [&](const Operand& operand, DataType dtype) {
    return Column(operand, args.logits.size(0), dtype, logits);
  };
  Value exponents = BelowLargest(logits), is_allowed = logits == logits;
  if (args.temperature.tensor().defined()) {
    const Value temperature = column(args.temperature, DataType::kFloat32);
    const Value is_random = temperature > 0;
    exponents = exponents * Where(is_random, temperature, 1)("reciprocal")(
                                "clamp", FLT_MIN, FLT_MAX);
    is_allowed = is_random | (Range(args.logits.size(1), logits) == 0);
  }
  const Value shares = exponents("exp");
  if (args.min_p.tensor().defined()) {
    const Value min_p = column(args.min_p, DataType::kFloat32)("clamp_max", 1);
    is_allowed = is_allowed & ~(shares < min_p);
  }
  const Value weights = As(shares * 0x1p32, DataType::kInt64);
  const Value rising = logits("neg")("contiguous");
  const Value likelier = rising("searchsorted.Tensor", rising);
  const Value top_k = column(args.top_k, DataType::kInt64);
  const Value in_top_k =
      weights * (is_allowed & ((likelier < top_k) | (top_k < 1)));
  const Value whole = (args.filter_apply_order == "joint" ? weights : in_top_k)(
      "sum.dim_IntList", kLast, true);
  const Value before = (weights("cumsum", 1) - weights)("gather", 1, likelier);
  const Value top_p = column(args.top_p, DataType::kFloat32);
  return in_top_k *
         ((likelier == 0) | (before < whole * top_p) | top_p("isnan"));
}

// `sorted` has the logits and their tokens. Each draw is from a `row`, and has
// a `place` in it.
Status WriteLogprobs(const Sampling::Args& args, const Value& sorted,
                     const Value& row, const Value& place,
                     const Value& is_in_range) {
  const auto write = [&](const Tensor& out, const Value& matrix) {
    const Value drawn = matrix("index.Tensor", Value::List{row, place});
    const Value top =
        matrix("narrow", 1, 0, args.num_logprobs)("index_select", 0, row);
    const Value both = Call("cat", Value::List{drawn("unsqueeze", 1), top}, 1);
    return Write(out, Where(is_in_range("unsqueeze", 1), both, 0));
  };
  if (args.logprobs.defined()) {
    const Value exponents = BelowLargest(sorted[0]);
    INFINI_OPS_RETURN_IF_ERROR(write(
        args.logprobs,
        exponents - exponents("exp")("sum.dim_IntList", kLast, true)("log")));
  }
  if (!args.logprob_token_ids.defined()) return {};
  return write(args.logprob_token_ids, sorted[1]);
}

Status WriteZeros(const Sampling::Args& args, const Value& like) {
  for (const Tensor* out :
       {&args.out, &args.logprobs, &args.logprob_token_ids}) {
    if (out->defined())
      INFINI_OPS_RETURN_IF_ERROR(Write(*out, like("new_zeros", Integers())));
  }
  return {};
}

Status CheckNoNan(const Value& logits) {
  INFINI_OPS_ASSIGN_OR_RETURN(
      rows, Backend::Get().Fetch(logits("isnan")(
                "any.dim", 1)("nonzero")("flatten.using_ints")));
  if (rows.empty()) return {};
  return InvalidArgument("`logits` must have no NaN, got one in row ", rows[0]);
}

}  // namespace

Status Compose(const Sampling::Args& args) {
  const int64_t rows = args.logits.size(0), tokens = args.logits.size(1);
  const Value logits = Wide(args.logits);
  if (args.check_nan) INFINI_OPS_RETURN_IF_ERROR(CheckNoNan(logits));
  if (rows == 0) return WriteZeros(args, logits);
  const Value sorted = logits("nan_to_num", -INFINITY, INFINITY, -INFINITY)(
      "sort.stable", true, 1, true);
  const Value sums = KeptWeights(args, sorted[0])("cumsum", 1);

  const Value given =
      args.indices.defined() ? Wide(args.indices) : Range(rows, logits);
  const Value row = given("clamp", 0, rows - 1);
  const auto at = [&](const Value& matrix, const Value& column) {
    return matrix("index.Tensor", Value::List{row, column});
  };
  // A binary search counts the sums up to a random point, and copies no row.
  Value count = row * 0;
  const Value bits =
      RandomBits(args.seed, args.offset, args.out.size(0), logits);
  const Value point = bits % at(sums, count + (tokens - 1));
  for (int64_t step = int64_t{1} << (63 - __builtin_clzll(tokens)); step > 0;
       step /= 2) {
    const Value more = (count + step)("clamp_max", tokens);
    count = Where(at(sums, more - 1) <= point, more, count);
  }
  const Value is_in_range = row == given;
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.out, Where(is_in_range, at(sorted[1], count), 0)));
  return WriteLogprobs(args, sorted, row, count, is_in_range);
}

}  // namespace infini::ops::aten
