#include "infini/ops/silu_and_mul.h"
#include "ops/common/shapes.h"

namespace infini::ops {

StatusOr<SiluAndMul::Outputs> SiluAndMul::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, CheckGated(args.input));
  return Outputs{out};
}

}  // namespace infini::ops
