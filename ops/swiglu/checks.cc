#include "infini/ops/runtime/checks.h"
#include "infini/ops/swiglu.h"

namespace infini::ops {

StatusOr<Swiglu::Outputs> Swiglu::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("gate", args.gate, args.input));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
