#include "infini/ops/runtime/checks.h"
#include "ops/mamba_chunk_scan_combined/problem.h"

namespace infini::ops {

StatusOr<MambaChunkScanCombined::Outputs> MambaChunkScanCombined::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(SelectiveScan::OperandsOf(args).Check(
      LeadOf(args), /*has_heads=*/true,
      {"initial_states", args.initial_states}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckRank("state_batch_indices", args.state_batch_indices, 1));
  const SelectiveScan scan = ScanOf(args);
  if (!(scan.dt_min <= scan.dt_max)) {
    return InvalidArgument("`dt_min` must be at most `dt_max`, got ",
                           scan.dt_min, " and ", scan.dt_max);
  }
  INFINI_OPS_RETURN_IF_ERROR(scan.sequences.CheckShapes());
  return OutputsOf(args, args.x.dtype(), DataType::kFloat32);
}

Status MambaChunkScanCombined::CheckValues(const Args& args) {
  return ScanOf(args).sequences.CheckValues();
}

}  // namespace infini::ops
