#include "ops/scaled_int8_quant/problem.h"

namespace infini::ops {

StatusOr<ScaledInt8Quant::Outputs> ScaledInt8Quant::Check(const Args& args) {
  const Quantization call = QuantizationOf(args);
  INFINI_OPS_RETURN_IF_ERROR(CheckQuantization(call));
  return OutputsOf(args, call.dtype, DataType::kFloat32);
}

}  // namespace infini::ops
