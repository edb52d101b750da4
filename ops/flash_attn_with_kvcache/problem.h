#ifndef INFINI_OPS_OPS_FLASH_ATTN_WITH_KVCACHE_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_ATTN_WITH_KVCACHE_PROBLEM_H_

#include "infini/ops/flash_attn_with_kvcache.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/attention/flash.h"

namespace infini::ops {

inline Attention ProblemOf(const FlashAttnWithKvcache::Args& args) {
  Attention attention =
      FlashArguments(args, args.k_cache, args.v_cache).Problem(args.q.size(0));
  SetPages(args.block_table, attention);
  SetNewTokenMask(args.new_token_mask, attention);
  attention.cache_rows = IndexArray::Of(args.cache_batch_idx);
  attention.key_begins = IndexArray::Of(args.cache_leftpad);
  attention.new_keys = args.k.defined() ? args.k.size(1) : 0;
  const Tensor& lengths = args.cache_seqlens.tensor();
  if (IsHostNumber(lengths)) {
    attention.key_end = ReadIndex(lengths.data(), lengths.dtype());
  } else {
    attention.key_ends = IndexArray::Of(lengths);
    attention.key_end = attention.key_capacity;
  }
  return attention;
}

// Whether each query is rotated by a position of its own.
inline bool QueriesAdvance(const FlashAttnWithKvcache::Args& args) {
  return args.causal || args.window_size[0] >= 0 || args.window_size[1] >= 0;
}

inline NewTokens NewTokensOf(const FlashAttnWithKvcache::Args& args) {
  NewTokens tokens{};
  tokens.k = Strided::Of(args.k);
  tokens.v = Strided::Of(args.v);
  if (!args.rotary_cos.defined() || args.rotary_cos.numel() == 0) return tokens;
  constexpr int kNone = Strided::kNone;
  tokens.cosines = Strided::Of(args.rotary_cos, {kNone, 0, kNone, 1});
  tokens.sines = Strided::Of(args.rotary_sin, {kNone, 0, kNone, 1});
  tokens.angle_dtype = args.rotary_cos.dtype();
  tokens.positions = args.rotary_cos.size(0);
  tokens.pairs = args.rotary_cos.size(1);
  tokens.interleaved = args.rotary_interleaved;
  tokens.queries_advance = QueriesAdvance(args);
  return tokens;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_ATTN_WITH_KVCACHE_PROBLEM_H_
