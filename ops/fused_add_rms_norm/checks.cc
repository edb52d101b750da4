#include "infini/ops/runtime/checks.h"
#include "infini/ops/fused_add_rms_norm.h"
#include "ops/kernels/norm/checks.h"

namespace infini::ops {
namespace {

Status CheckResidual(const Tensor& residual, const Tensor& input) {
  if (SizeOf(input.dtype()) > 2 || residual.dtype() == input.dtype())
    return CheckAlike("residual", residual, input);
  if (residual.dtype() != DataType::kFloat32) {
    return InvalidType("`residual` must have dtype ", input.dtype(),
                       " or float32, got ", residual.dtype());
  }
  return CheckShape("residual", residual, input.shape());
}

}  // namespace

StatusOr<FusedAddRmsNorm::Outputs> FusedAddRmsNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(CheckResidual(args.residual, args.input));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckEpsilon("epsilon", args.epsilon, args.input.dtype()));
  return Outputs{};
}

}  // namespace infini::ops
