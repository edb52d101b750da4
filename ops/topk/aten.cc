#include <cstdint>

#include "infini/ops/topk.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

namespace {

// Returns the indexes of the top k of each row, in rising order. torch chooses
// any of those that tie with the kth, so a second search finds the first ones.
Value ChooseTop(const Value& rows, int64_t width, int64_t k, bool largest) {
  const Value top = rows("topk", k, -1, largest, true);
  const Value kth = top[0]("narrow", -1, k - 1, 1);
  const auto ties = [&](const Value& x) {
    return (x == kth) | (x("isnan") & kth("isnan"));
  };
  const DataType dtype =
      width > INT32_MAX ? DataType::kInt64 : DataType::kInt32;
  const Value turns = Where(ties(rows), As(Range(width, rows), dtype), width)(
      "scatter.src", -1, top[1], Where(ties(top[0]), As(top[1], dtype), -1));
  return turns("topk", k, -1, false, false)[1]("sort", -1)[0];
}

}  // namespace

Status Compose(const Topk::Args& args) {
  if (args.values.numel() == 0) return {};
  if (args.input.rank() == 0) {
    INFINI_OPS_RETURN_IF_ERROR(Write(args.values, args.input));
    return Write(args.indices, Call("zeros_like", args.input));
  }
  const auto swapped = [&](const Value& tensor) {
    return tensor("transpose.int", args.dim, -1);
  };
  const Value rows = swapped(args.input);
  Value indexes =
      ChooseTop(rows, args.input.size(args.dim), args.k, args.largest);
  if (args.sorted) {
    const Value order =
        rows("gather", -1, indexes)("sort.stable", true, -1, args.largest)[1];
    indexes = indexes("gather", -1, order);
  }
  const DataType dtype = args.input.dtype();
  const Value values = Bits(rows, dtype)("gather", -1, indexes);
  INFINI_OPS_RETURN_IF_ERROR(
      Write(args.values, swapped(values("view.dtype", dtype))));
  return Write(args.indices, swapped(indexes));
}

}  // namespace infini::ops::aten
