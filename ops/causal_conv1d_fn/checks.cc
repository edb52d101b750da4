#include "infini/ops/runtime/checks.h"
#include "ops/causal_conv1d_fn/problem.h"

namespace infini::ops {

StatusOr<CausalConv1dFn::Outputs> CausalConv1dFn::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckRank("x", args.x, args.query_start_loc.defined() ? 2 : 3));
  INFINI_OPS_RETURN_IF_ERROR(
      CausalConv::Check(args.x.size(-2), args.weight, args.bias,
                        {"conv_states", args.conv_states}, args.activation));
  INFINI_OPS_RETURN_IF_ERROR(ConvOf(args).CheckSequences());
  return OutputsOf(args, args.x.dtype());
}

Status CausalConv1dFn::CheckValues(const Args& args) {
  return ConvOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
