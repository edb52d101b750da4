#ifndef INFINI_OPS_OPS_MERGE_ATTN_STATES_PROBLEM_H_
#define INFINI_OPS_OPS_MERGE_ATTN_STATES_PROBLEM_H_

#include <cmath>
#include <cstdint>

#include "infini/ops/merge_attn_states.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// What a call has for each head of each token, apart from the results.
struct LogSumExps {
  static LogSumExps Of(const MergeAttnStates::Args& args) {
    return {View2D::Of(args.prefix_lse), View2D::Of(args.suffix_lse),
            View2D::Of(args.output_lse),
            args.prefill_tokens_with_context.value_or(INT64_MAX)};
  }

  INFINI_OPS_HOST_DEVICE float Prefix(int64_t token, int64_t head) const {
    return token < tokens_with_prefix
               ? ReadAt<float>(prefix[head].From(token).data)
               : -INFINITY;
  }

  INFINI_OPS_HOST_DEVICE float Suffix(int64_t token, int64_t head) const {
    return ReadAt<float>(suffix[head].From(token).data);
  }

  constexpr bool has_output() const { return output.first.data != nullptr; }

  INFINI_OPS_HOST_DEVICE void Write(int64_t token, int64_t head,
                                    float lse) const {
    WriteAt(output[head].From(token).data, lse);
  }

  View2D prefix, suffix, output;  // [H, T]
  int64_t tokens_with_prefix;
};

// Heads of no elements still have their log-sum-exps.
inline bool WritesNothing(const MergeAttnStates::Args& args) {
  return args.output.numel() == 0 &&
         (!args.output_lse.defined() || args.output_lse.numel() == 0);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MERGE_ATTN_STATES_PROBLEM_H_
