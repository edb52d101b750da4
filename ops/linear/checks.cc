#include "infini/ops/runtime/checks.h"
#include "infini/ops/linear.h"
#include "infini/ops/runtime/promotion.h"
#include "ops/kernels/activation/gate_options.h"

namespace infini::ops {

StatusOr<Linear::Outputs> Linear::Check(const Args& args) {
  const Tensor &input = args.input, &weight = args.weight;
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  if (weight.rank() < 1 || weight.rank() > 2 ||
      weight.size(-1) != input.size(-1)) {
    return InvalidArgument("`weight` must have shape (out, ", input.size(-1),
                           ") or (", input.size(-1), ",), got ",
                           weight.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("weight", weight, input.dtype()));
  const DataType dtype = args.out_dtype.value_or(input.dtype());
  if (dtype != input.dtype() &&
      (dtype != DataType::kFloat32 || SizeOf(input.dtype()) != 2)) {
    return InvalidType(
        "`out_dtype` must be that of `input`, or float32 for a half type; got ",
        dtype, " for ", input.dtype());
  }
  if (args.bias.dtype() != input.dtype())
    INFINI_OPS_RETURN_IF_ERROR(CheckDataType("bias", args.bias, dtype));
  if (args.activation) {
    INFINI_OPS_RETURN_IF_ERROR(CheckRank("weight", weight, 2));
    INFINI_OPS_RETURN_IF_ERROR(CheckLayerGate(args.activation, weight.size(0)));
    if (dtype == DataType::kFloat64)
      return InvalidType("with an `activation`, `input` cannot be float64");
  }
  Outputs outputs = OutputsOf(args, dtype);
  Tensor::Shape sums = outputs[0].shape;
  if (args.activation) sums.back() *= 2;
  INFINI_OPS_RETURN_IF_ERROR(CheckBroadcasts("bias", args.bias, sums));
  return outputs;
}

}  // namespace infini::ops
