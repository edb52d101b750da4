#include "infini/ops/runtime/checks.h"
#include "ops/selective_state_update/problem.h"

namespace infini::ops {

StatusOr<SelectiveStateUpdate::Outputs> SelectiveStateUpdate::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(SelectiveScan::OperandsOf(args).Check(
      /*lead=*/1, /*has_heads=*/args.state.rank() != 3, {"state", args.state}));
  INFINI_OPS_RETURN_IF_ERROR(ScanOf(args).sequences.CheckShapes());
  return OutputsOf(args, args.x.dtype());
}

Status SelectiveStateUpdate::CheckValues(const Args& args) {
  return ScanOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
