#include "infini/ops/runtime/checks.h"
#include "infini/ops/add_rms_norm.h"
#include "ops/kernels/norm/checks.h"

namespace infini::ops {

StatusOr<AddRmsNorm::Outputs> AddRmsNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("residual", args.residual, args.input));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckEpsilon("eps", args.eps.value_or(0), args.input.dtype()));
  return OutputsOf(args, args.input.dtype(), args.input.dtype());
}

}  // namespace infini::ops
