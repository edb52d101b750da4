#include "infini/ops/runtime/checks.h"
#include "infini/ops/rms_norm_gated.h"
#include "ops/kernels/norm/checks.h"

namespace infini::ops {

StatusOr<RmsNormGated::Outputs> RmsNormGated::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("x", args.x, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckNorm(args.x, args.weight, args.bias));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("z", args.z, args.x));
  INFINI_OPS_RETURN_IF_ERROR(CheckEpsilon("eps", args.eps, args.x.dtype()));
  const int64_t group_size = args.group_size.value_or(1);
  if (group_size < 1 || args.x.size(-1) % group_size != 0) {
    return InvalidArgument(
        "`group_size` must be positive and divide the last size of `x`, ",
        args.x.size(-1), "; got ", group_size);
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("activation", args.activation, {"silu", "swish", "sigmoid"}));
  return OutputsOf(args, args.x.dtype());
}

}  // namespace infini::ops
