#ifndef INFINI_OPS_OPS_CAUSAL_CONV1D_UPDATE_PROBLEM_H_
#define INFINI_OPS_OPS_CAUSAL_CONV1D_UPDATE_PROBLEM_H_

#include "infini/ops/causal_conv1d_update.h"
#include "ops/kernels/recurrent/causal_conv.h"
#include "ops/kernels/recurrent/views.h"

namespace infini::ops {

inline CausalConv ConvOf(const CausalConv1dUpdate::Args& args) {
  const auto by_token = [&](const Tensor& tensor) {
    if (args.x.rank() == 3) return WithLastDimsSwapped(tensor);
    return Unsqueezed(tensor, args.query_start_loc.defined() ? 0 : 1);
  };
  Sequences sequences;
  sequences.starts = {"query_start_loc", args.query_start_loc};
  sequences.pool = {"conv_state", args.conv_state};
  sequences.sources = {"conv_state_indices",
                       FirstColumn(args.conv_state_indices)};
  sequences.accepted = {"num_accepted_tokens", args.num_accepted_tokens};
  sequences.null_slot = args.null_block_id;
  return {by_token(args.x), args.weight,        args.bias,
          args.activation,  by_token(args.out), sequences};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_CAUSAL_CONV1D_UPDATE_PROBLEM_H_
