#include "ops/kernels/norm/aten.h"
#include "infini/ops/fused_add_rms_norm.h"

namespace infini::ops::aten {

Status Compose(const FusedAddRmsNorm::Args& args) {
  const Value sum = Call("add.Tensor", args.input, args.residual);
  const Value norm = Normalized(sum, args.input.dtype(), args.weight,
                                args.epsilon, args.zero_centered_weight);
  INFINI_OPS_RETURN_IF_ERROR(Write(args.input, norm));
  return Write(args.residual, sum);
}

}  // namespace infini::ops::aten
