#ifndef INFINI_OPS_OPS_SELECTIVE_STATE_UPDATE_PROBLEM_H_
#define INFINI_OPS_OPS_SELECTIVE_STATE_UPDATE_PROBLEM_H_

#include "infini/ops/selective_state_update.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops {

inline SelectiveScan ScanOf(const SelectiveStateUpdate::Args& args) {
  Sequences sequences;
  sequences.starts = {"cu_seqlens", args.cu_seqlens};
  sequences.pool = {"state", args.state};
  sequences.sources = {"state_batch_indices", args.state_batch_indices};
  sequences.targets = {"dst_state_batch_indices", args.dst_state_batch_indices};
  sequences.accepted = {"num_accepted_tokens", args.num_accepted_tokens};
  sequences.null_slot = args.null_block_id;
  if (sequences.accepted.defined() && sequences.sources.rank() == 2)
    sequences.kept = sequences.sources.size(1);
  SelectiveScan scan(SelectiveScan::OperandsOf(args), /*lead=*/1,
                     /*has_heads=*/args.state.rank() != 3, sequences);
  scan.has_softplus = args.dt_softplus;
  return scan;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_SELECTIVE_STATE_UPDATE_PROBLEM_H_
