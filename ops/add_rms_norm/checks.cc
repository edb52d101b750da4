#include "infini/ops/runtime/checks.h"
#include "infini/ops/add_rms_norm.h"
#include "ops/common/shapes.h"

namespace infini::ops {

StatusOr<AddRmsNorm::Outputs> AddRmsNorm::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, CheckNorm(args.input, args.weight));
  INFINI_OPS_RETURN_IF_ERROR(CheckAlike("residual", args.residual, args.input));
  return Outputs{out, out};
}

}  // namespace infini::ops
