#include "infini/ops/runtime/checks.h"
#include "infini/ops/quantized_linear.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/packed_weight/packed_weight.h"

namespace infini::ops {

StatusOr<QuantizedLinear::Outputs> QuantizedLinear::Check(const Args& args) {
  const Tensor& input = args.input;
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckPacked("weight", args.weight, /*is_stack=*/false));
  const PackedWeight weight = PackedWeight::Of(args.weight);
  if (input.size(-1) != weight.k()) {
    return InvalidArgument("`input` must have the ", weight.k(),
                           " columns of `weight`, got shape ", input.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckLayerGate(args.activation, weight.n));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("bias", args.bias, {weight.n}));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("bias", args.bias, input.dtype()));
  return OutputsOf(args, input.dtype());
}

}  // namespace infini::ops
