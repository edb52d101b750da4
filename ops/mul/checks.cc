#include "infini/ops/mul.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

StatusOr<Mul::Outputs> Mul::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(dtype, CheckOperands(args.input, args.other));
  return OutputsOf(args, dtype);
}

}  // namespace infini::ops
