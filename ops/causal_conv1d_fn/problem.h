#ifndef INFINI_OPS_OPS_CAUSAL_CONV1D_FN_PROBLEM_H_
#define INFINI_OPS_OPS_CAUSAL_CONV1D_FN_PROBLEM_H_

#include "infini/ops/causal_conv1d_fn.h"
#include "ops/kernels/recurrent/causal_conv.h"
#include "ops/kernels/recurrent/views.h"

namespace infini::ops {

inline CausalConv ConvOf(const CausalConv1dFn::Args& args) {
  const auto by_token = [&](const Tensor& tensor) {
    return WithLastDimsSwapped(args.x.rank() == 2 ? Unsqueezed(tensor, 0)
                                                  : tensor);
  };
  Sequences sequences;
  sequences.starts = {"query_start_loc", args.query_start_loc};
  sequences.pool = {"conv_states", args.conv_states};
  sequences.sources = {"cache_indices", args.cache_indices};
  sequences.has_state = {"has_initial_state", args.has_initial_state};
  sequences.has_states_by_default = false;
  sequences.null_slot = args.null_block_id;
  return {by_token(args.x), args.weight,        args.bias,
          args.activation,  by_token(args.out), sequences};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_CAUSAL_CONV1D_FN_PROBLEM_H_
