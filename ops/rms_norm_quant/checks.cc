#include "infini/ops/runtime/checks.h"
#include "infini/ops/rms_norm_quant.h"
#include "ops/kernels/norm/checks.h"
#include "ops/kernels/quantization/fused.h"

namespace infini::ops {

StatusOr<RmsNormQuant::Outputs> RmsNormQuant::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("residual", args.residual, args.input));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckEpsilon("epsilon", args.epsilon, args.input.dtype()));
  const Quantization call = FusedQuantizationOf(args);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFusedQuantization(call, args.input.size(-1), args.group_size));
  return OutputsOf(args, call.dtype, DataType::kFloat32);
}

}  // namespace infini::ops
