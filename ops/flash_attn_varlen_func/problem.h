#ifndef INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_

#include "infini/ops/flash_attn_varlen_func.h"
#include "ops/kernels/attention/flash.h"

namespace infini::ops {

inline Attention ProblemOf(const FlashAttnVarlenFunc::Args& args) {
  Attention attention = FlashArguments(args, args.k, args.v)
                            .Problem(args.cu_seqlens_q.size(0) - 1);
  attention.lse =
      Strided::Of(args.softmax_lse, {Strided::kNone, 1, 0, Strided::kNone});
  attention.query_starts = IndexArray::Of(args.cu_seqlens_q);
  attention.key_begins = IndexArray::Of(args.cu_seqlens_k);
  attention.key_ends = attention.key_begins.From(1);
  attention.keys_start_at_zero = args.block_table.defined();
  return attention;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_ATTN_VARLEN_FUNC_PROBLEM_H_
