#include "ops/kernels/norm/aten.h"
#include "infini/ops/add_rms_norm.h"

namespace infini::ops::aten {

Status Compose(const AddRmsNorm::Args& args) {
  const Value sum = Call("add.Tensor", args.input, args.residual);
  const Value norm =
      Normalized(sum, args.input.dtype(), args.weight, args.eps.value_or(1e-6));
  INFINI_OPS_RETURN_IF_ERROR(Write(args.out, norm));
  return Write(args.residual_out, sum);
}

}  // namespace infini::ops::aten
