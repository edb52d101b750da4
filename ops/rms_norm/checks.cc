#include "infini/ops/runtime/checks.h"
#include "infini/ops/rms_norm.h"

namespace infini::ops {

StatusOr<RmsNorm::Outputs> RmsNorm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", args.input, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("weight", args.weight, {args.input.size(-1)}));
  return Outputs{{{args.input.shape(), args.input.dtype()}}};
}

}  // namespace infini::ops
