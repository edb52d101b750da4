#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "ops/apply_token_bitmask_inplace/extent.h"

namespace infini::ops {

namespace {

Status CheckRows(std::string_view name, const Tensor& tensor) {
  if (tensor.rank() == 1 || tensor.rank() == 2) return {};
  return InvalidArgument("`", name, "` must have rank 1 or 2, got shape ",
                         tensor.shape());
}

}  // namespace

StatusOr<ApplyTokenBitmaskInplace::Outputs> ApplyTokenBitmaskInplace::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRows("logits", args.logits));
  INFINI_OPS_RETURN_IF_ERROR(CheckRows("bitmask", args.bitmask));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("indices", args.indices, 1));
  if (!args.indices.defined() && RowsOf(args.bitmask) != RowsOf(args.logits)) {
    return InvalidArgument("with no `indices`, `bitmask` must have the ",
                           RowsOf(args.logits), " rows of `logits`, got shape ",
                           args.bitmask.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "vocab_size", args.vocab_size.value_or(0), 0, SharedTokens(args)));
  return Outputs{};
}

Status ApplyTokenBitmaskInplace::CheckValues(const Args& args) {
  return CheckIndexes("indices", args.indices, -1, SharedRows(args));
}

}  // namespace infini::ops
