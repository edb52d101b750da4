#include "infini/ops/runtime/checks.h"
#include "infini/ops/gelu_and_mul.h"
#include "ops/kernels/activation/checks.h"

namespace infini::ops {

StatusOr<GeluAndMul::Outputs> GeluAndMul::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("approximate", args.approximate, {"none", "tanh"}));
  INFINI_OPS_RETURN_IF_ERROR(CheckGated(args.input));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
