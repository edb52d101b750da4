#include "infini/ops/mul.h"
#include "infini/ops/runtime/promotion.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

Status Compose(const Mul::Args& args) {
  if (AreAlike(args.input, args.other, args.out))
    return Into(args.out, "mul.out", args.input, args.other);
  const DataType dtype = *ResultType(args.input, args.other);
  return Write(
      args.out,
      As(Widened(args.input, dtype) * Widened(args.other, dtype), dtype));
}

}  // namespace infini::ops::aten
