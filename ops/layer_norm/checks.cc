#include "ops/kernels/norm/checks.h"
#include "infini/ops/layer_norm.h"

namespace infini::ops {

StatusOr<LayerNorm::Outputs> LayerNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.input, args.weight, args.bias));
  INFINI_OPS_RETURN_IF_ERROR(CheckEpsilon("eps", args.eps, args.input.dtype()));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
