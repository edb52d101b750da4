#include "infini/ops/rms_norm.h"
#include "ops/common/shapes.h"

namespace infini::ops {

StatusOr<RmsNorm::Outputs> RmsNorm::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, CheckNorm(args.input, args.weight));
  return Outputs{out};
}

}  // namespace infini::ops
