#include "ops/kernels/activation/checks.h"
#include "infini/ops/act_and_mul_quant.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/quantization/fused.h"

namespace infini::ops {

StatusOr<ActAndMulQuant::Outputs> ActAndMulQuant::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckGated(args.input));
  INFINI_OPS_RETURN_IF_ERROR(CheckGateOptions(args));
  const Quantization call = FusedQuantizationOf(args);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFusedQuantization(call, args.input.size(-1) / 2, args.group_size));
  return OutputsOf(args, call.dtype, DataType::kFloat32);
}

}  // namespace infini::ops
