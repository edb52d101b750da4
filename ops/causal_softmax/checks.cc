#include "infini/ops/runtime/checks.h"
#include "infini/ops/causal_softmax.h"

namespace infini::ops {

StatusOr<CausalSoftmax::Outputs> CausalSoftmax::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", args.input, 2));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
