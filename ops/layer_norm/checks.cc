#include "ops/kernels/norm/checks.h"
#include "infini/ops/layer_norm.h"

namespace infini::ops {

StatusOr<LayerNorm::Outputs> LayerNorm::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out,
                              CheckNorm(args.input, args.weight, args.bias));
  INFINI_OPS_RETURN_IF_ERROR(CheckEpsilon("eps", args.eps, args.input.dtype()));
  return Outputs{out};
}

}  // namespace infini::ops
