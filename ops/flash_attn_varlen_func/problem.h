#ifndef INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_

#include "infini/ops/flash_attn_varlen_func.h"
#include "ops/kernels/attention/flash.h"

namespace infini::ops {

// States where each sequence's keys begin and end.
inline void SetKeys(const Tensor& starts, const Tensor& lengths, bool is_paged,
                    Attention& attention) {
  if (!lengths.defined()) {
    attention.key_begins = IndexArray::Of(starts);
    attention.key_ends = attention.key_begins.From(1);
    attention.keys_start_at_zero = is_paged;
    return;
  }
  attention.key_ends = IndexArray::Of(lengths);
  if (is_paged) return;
  attention.key_begins = IndexArray::Of(starts);
  attention.ends_are_lengths = true;
}

inline Attention ProblemOf(const FlashAttnVarlenFunc::Args& args) {
  Attention attention = FlashArguments(args, args.k, args.v)
                            .Problem(args.cu_seqlens_q.size(0) - 1);
  SetPages(args.block_table, attention);
  SetNewTokenMask(args.new_token_mask, attention);
  attention.query_starts = IndexArray::Of(args.cu_seqlens_q);
  SetKeys(args.cu_seqlens_k, args.seqused_k, args.block_table.defined(),
          attention);
  return attention;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
