#include "infini/ops/add.h"
#include "infini/ops/runtime/promotion.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Add::Args& args) {
  if (args.alpha.AsDouble() == 1 && AreAlike(args.input, args.other, args.out))
    return Into(args.out, "add.out", args.input, args.other, Value());
  const DataType dtype = *ResultType(args.input, args.other);
  const Scalar alpha =
      IsFloat(dtype) ? args.alpha.AsDouble() : Scalar(args.alpha.AsInteger());
  const Value sum = Widened(args.input, dtype)(
      "add.Tensor", Widened(args.other, dtype), alpha);
  return Write(args.out, As(sum, dtype));
}

}  // namespace infini::ops::aten
