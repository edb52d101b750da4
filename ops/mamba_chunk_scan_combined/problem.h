#ifndef INFINI_OPS_OPS_MAMBA_CHUNK_SCAN_COMBINED_PROBLEM_H_
#define INFINI_OPS_OPS_MAMBA_CHUNK_SCAN_COMBINED_PROBLEM_H_

#include "infini/ops/mamba_chunk_scan_combined.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops {

// Returns how many dimensions count the tokens.
inline int LeadOf(const MambaChunkScanCombined::Args& args) {
  return args.cu_seqlens.defined() && args.x.rank() == 3 ? 1 : 2;
}

inline SelectiveScan ScanOf(const MambaChunkScanCombined::Args& args) {
  Sequences sequences;
  sequences.starts = {"cu_seqlens", args.cu_seqlens};
  sequences.pool = {"initial_states", args.initial_states};
  sequences.sources = {"state_batch_indices", args.state_batch_indices};
  sequences.has_state = {"has_initial_state", args.has_initial_state};
  sequences.null_slot = args.null_block_id;
  sequences.writes_pool = args.state_batch_indices.defined();
  SelectiveScan scan(SelectiveScan::OperandsOf(args), LeadOf(args),
                     /*has_heads=*/true, sequences);
  scan.is_prefill = true;
  scan.final_states = args.final_states;
  scan.has_softplus = args.dt_softplus;
  scan.dt_min = args.dt_min;
  scan.dt_max = args.dt_max.value_or(scan.dt_max);
  return scan;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MAMBA_CHUNK_SCAN_COMBINED_PROBLEM_H_
