#include "ops/kernels/activation/checks.h"
#include "infini/ops/swigluoai_and_mul.h"
#include "ops/kernels/activation/gate_options.h"

namespace infini::ops {

StatusOr<SwigluoaiAndMul::Outputs> SwigluoaiAndMul::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckGated(args.input));
  INFINI_OPS_RETURN_IF_ERROR(CheckSwigluOai("", args.alpha, args.limit));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
