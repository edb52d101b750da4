#include "ops/kernels/norm/checks.h"
#include "infini/ops/rms_norm.h"

namespace infini::ops {

StatusOr<RmsNorm::Outputs> RmsNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckEpsilon("eps", args.eps.value_or(0), args.input.dtype()));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
