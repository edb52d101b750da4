#include "ops/kernels/activation/checks.h"
#include "infini/ops/silu_and_mul.h"

namespace infini::ops {

StatusOr<SiluAndMul::Outputs> SiluAndMul::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckGated(args.input));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
