#include "ops/kernels/activation/checks.h"
#include "infini/ops/silu_and_mul.h"

namespace infini::ops {

StatusOr<SiluAndMul::Outputs> SiluAndMul::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(out, CheckGated(args.input));
  return Outputs{out};
}

}  // namespace infini::ops
