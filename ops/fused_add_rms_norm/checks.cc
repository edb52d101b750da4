#include "infini/ops/runtime/checks.h"
#include "infini/ops/fused_add_rms_norm.h"
#include "ops/kernels/norm/checks.h"

namespace infini::ops {

StatusOr<FusedAddRmsNorm::Outputs> FusedAddRmsNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("residual", args.residual, args.input));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckEpsilon("epsilon", args.epsilon, args.input.dtype()));
  return Outputs{};
}

}  // namespace infini::ops
