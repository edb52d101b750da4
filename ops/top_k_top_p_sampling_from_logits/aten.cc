#include <cmath>
#include <cstdint>

#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "platforms/torch/backend.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

using Sampling = TopKTopPSamplingFromLogits;

constexpr int64_t kGolden = 0x9E3779B97F4A7C15;

// Returns `count` values, from one for all or one for each.
Value Setting(const Operand& operand, int64_t count, DataType dtype,
              const Value& like) {
  const Tensor& given = operand.tensor();
  const Value zeros = like("new_zeros", Integers{count}, dtype);
  if (!given.defined()) return zeros;
  return zeros + As(given.rank() == 0 ? Value(given)
                                      : Call("flatten.using_ints", given),
                    dtype);
}

// The finalizer of Steele, Lea and Flood's SplitMix64.
Value Mixed(Value bits) {
  const auto fold = [&](int shift) {
    const int64_t mask = ~uint64_t{0} >> shift;
    return bits ^ (bits("bitwise_right_shift.Tensor_Scalar", shift) & mask);
  };
  bits = fold(30) * static_cast<int64_t>(0xBF58476D1CE4E5B9);
  bits = fold(27) * static_cast<int64_t>(0x94D049BB133111EB);
  return fold(31);
}

// Returns 63 random bits for each draw.
Value RandomBits(const Sampling::Args& args) {
  const int64_t count = args.out.size(0);
  const Tensor& seed = args.seed.tensor();
  const auto setting = [&](const Operand& operand) {
    return Setting(operand, count, DataType::kInt64, args.logits);
  };
  if (!seed.defined()) return setting(args.seed)("random_");
  Value bits =
      Mixed(Mixed(setting(args.seed) + kGolden) + setting(args.offset));
  if (seed.numel() == 1) bits = bits + Range(count, args.logits) * kGolden;
  return Mixed(bits) & INT64_MAX;
}

// Returns the weights of the tokens that may be drawn, as integers, so that
// their sums are exact. `logits` fall along each row.
Value KeptWeights(const Sampling::Args& args, const Value& logits) {
  const auto column = [&](const Operand& operand, DataType dtype) {
    return Setting(operand, args.logits.size(0), dtype, logits)("unsqueeze", 1);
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
  const Value point = RandomBits(args) % at(sums, count + (tokens - 1));
  for (int64_t step = int64_t{1} << (63 - __builtin_clzll(tokens)); step > 0;
       step /= 2) {
    const Value more = (count + step)("clamp_max", tokens);
    count = Where(at(sums, more - 1) <= point, more, count);
  }
  return Write(args.out, Where(row == given, at(sorted[1], count), 0));
}

}  // namespace infini::ops::aten
