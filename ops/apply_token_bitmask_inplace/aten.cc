#include <cmath>
#include <cstdint>

#include "ops/apply_token_bitmask_inplace/extent.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

// Returns `[rows, 1]`: whether `indices` names the row.
Value IsNamed(const Tensor& indices, int64_t rows) {
  const Value given = Wide(indices);
  const Value places = Where((given >= 0) & (given < rows), given, rows);
  return given("new_zeros", Integers{rows + 1}, DataType::kBool)(
      "scatter_.value", 0, places, true)("narrow", 0, 0, rows)("unsqueeze", 1);
}

}  // namespace

Status Compose(const ApplyTokenBitmaskInplace::Args& args) {
  const int64_t rows = SharedRows(args);
  const int64_t tokens = args.vocab_size.value_or(SharedTokens(args));
  if (rows == 0 || tokens == 0) return {};
  const auto shared = [&](const Value& matrix) {
    return matrix("narrow", 0, 0, rows)("narrow", 1, 0, tokens);
  };
  const Value shifts =
      As(Range(kTokensPerWord, args.bitmask), DataType::kInt32);
  const Value bits = Call("atleast_2d", args.bitmask)("unsqueeze", 2)(
      "bitwise_right_shift.Tensor", shifts)("flatten.using_ints", 1);
  Value is_forbidden = (shared(bits) & 1) == 0;
  if (args.indices.defined())
    is_forbidden = is_forbidden & IsNamed(args.indices, rows);
  return Update(args.logits, [&](const Value& logits) {
    return shared(logits("atleast_2d"))("masked_fill_.Scalar", is_forbidden,
                                        -INFINITY)
        .status();
  });
}

}  // namespace infini::ops::aten
