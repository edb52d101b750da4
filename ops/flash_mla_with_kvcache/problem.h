#ifndef INFINI_OPS_OPS_FLASH_MLA_WITH_KVCACHE_PROBLEM_H_
#define INFINI_OPS_OPS_FLASH_MLA_WITH_KVCACHE_PROBLEM_H_

#include "infini/ops/flash_mla_with_kvcache.h"
#include "ops/kernels/attention/operands.h"
#include "ops/kernels/attention/options.h"

namespace infini::ops {

inline DataType CacheTypeOf(const FlashMlaWithKvcache::Args& args) {
  return args.is_fp8_kvcache ? DataType::kFloat8E4M3 : args.k_cache.dtype();
}

// With `indices`, it has the slots of each sequence's first token alone.
inline Attention ProblemOf(const FlashMlaWithKvcache::Args& args) {
  const Tensor& cache = args.k_cache;
  Attention attention =
      AttentionOf(args.q.size(0), args.q, cache, cache, args.out);
  attention.kv_dtype = CacheTypeOf(args);
  attention.are_scaled_latents = args.is_fp8_kvcache;
  attention.lse = LseOf(args.softmax_lse);
  attention.scale = ScaleOr(args.softmax_scale, attention.head_size);
  if (args.causal) attention.window_right = 0;
  attention.q_descale = PerHead(args.descale_q);
  attention.k_descale = attention.v_descale = PerHead(args.descale_k);
  SetSinks(args.attn_sink, attention);
  attention.lse_omits_sinks = true;
  if (!args.indices.defined()) {
    SetPages(args.block_table, attention);
    attention.key_ends = IndexArray::Of(args.cache_seqlens);
    return attention;
  }
  attention.pages = cache.size(0);
  attention.page_size = cache.size(1);
  attention.rows = attention.batch;
  attention.key_capacity = attention.key_end = args.indices.size(2);
  attention.slots = IndexArray::Of(args.indices);
  attention.slots.column_stride = ByteStride(args.indices, 2);
  attention.key_ends = IndexArray::Of(args.topk_length);
  return attention;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FLASH_MLA_WITH_KVCACHE_PROBLEM_H_
