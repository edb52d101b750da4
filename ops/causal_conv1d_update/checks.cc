#include "infini/ops/runtime/checks.h"
#include "ops/causal_conv1d_update/problem.h"

namespace infini::ops {

StatusOr<CausalConv1dUpdate::Outputs> CausalConv1dUpdate::Check(
    const Args& args) {
  const bool has_steps = args.x.rank() > 2 && !args.query_start_loc.defined();
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("x", args.x, has_steps ? 3 : 2));
  INFINI_OPS_RETURN_IF_ERROR(
      CausalConv::Check(args.x.size(1), args.weight, args.bias,
                        {"conv_state", args.conv_state}, args.activation));
  INFINI_OPS_RETURN_IF_ERROR(ConvOf(args).CheckSequences());
  return OutputsOf(args, args.x.dtype());
}

Status CausalConv1dUpdate::CheckValues(const Args& args) {
  return ConvOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
