#include "infini/ops/runtime/checks.h"
#include "infini/ops/add.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

StatusOr<Add::Outputs> Add::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(dtype, CheckOperands(args.input, args.other));
  return OutputsOf(args, dtype);
}

Status Add::CheckValues(const Args& args) {
  if (args.alpha.AsDouble() == 1) return {};
  const DataType dtype = *ResultType(args.input, args.other);
  // Half types compute in float32.
  if (IsFloat(dtype)) return CheckFactor("alpha", args.alpha, dtype);
  INFINI_OPS_RETURN_IF_ERROR(CheckFits("alpha", args.alpha, dtype));
  if (args.alpha.IsWhole()) return {};
  return InvalidArgument(
      "`alpha` must be a whole number for a result of dtype ", dtype, ", got ",
      args.alpha.AsDouble());
}

}  // namespace infini::ops
