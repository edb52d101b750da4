#ifndef INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_

#include "infini/ops/flash_attn_varlen_func.h"
#include "infini/ops/runtime/checks.h"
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

// Takes one that the host can read, and that leaves room for all tokens.
inline void SetHint(const Tensor& max_queries, Attention& attention) {
  if (!IsHostNumber(max_queries) || attention.batch == 0) return;
  const int64_t hint = ReadIndex(max_queries.data(), max_queries.dtype());
  if (hint > (attention.query_capacity - 1) / attention.batch)
    attention.max_queries_hint = hint;
}

inline Attention ProblemOf(const FlashAttnVarlenFunc::Args& args) {
  Attention attention = FlashArguments(args, args.k, args.v)
                            .Problem(args.cu_seqlens_q.size(0) - 1);
  SetPages(args.block_table, attention);
  SetNewTokenMask(args.new_token_mask, attention);
  attention.query_starts = IndexArray::Of(args.cu_seqlens_q);
  SetHint(args.max_seqlen_q.tensor(), attention);
  SetKeys(args.cu_seqlens_k, args.seqused_k, args.block_table.defined(),
          attention);
  return attention;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
