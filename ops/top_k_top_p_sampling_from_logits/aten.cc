#include <cmath>
#include <cstdint>

#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "ops/kernels/sampling/aten.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

using Sampling = TopKTopPSamplingFromLogits;

// Returns the weights of the tokens that may be drawn, as integers, so that
// their sums are exact. `logits` fall along each row.
Value KeptWeights(const Sampling::Args& args, const Value& logits) {
  const auto column = [&](const Operand& operand, DataType dtype) {
    return Column(operand, args.logits.size(0), dtype, logits);
  };
  const Value largest = logits("narrow", 1, 0, 1);
  const Value weights =
      As(Where(logits < largest, (logits - largest)("exp"), 1) * 0x1p32,
         DataType::kInt64);
  const Value rising = logits("neg")("contiguous");
  const Value likelier = rising("searchsorted.Tensor", rising);
  const Value top_k = column(args.top_k, DataType::kInt64);
  const Value in_top_k = weights * ((likelier < top_k) | (top_k < 1));
  const Value whole = (args.filter_apply_order == "joint" ? weights : in_top_k)(
      "sum.dim_IntList", kLast, true);
  const Value before = (weights("cumsum", 1) - weights)("gather", 1, likelier);
  const Value top_p = column(args.top_p, DataType::kFloat32);
  return in_top_k *
         ((likelier == 0) | (before < whole * top_p) | top_p("isnan"));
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
  if (rows == 0) return Write(args.out, logits("new_zeros", Integers()));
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
  return Write(args.out, Where(row == given, at(sorted[1], count), 0));
}

}  // namespace infini::ops::aten
