#include <cstdint>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"
#include "ops/flash_mla_with_kvcache/problem.h"
#include "ops/kernels/attention/scaled_latent.h"

namespace infini::ops {
namespace {

using Args = FlashMlaWithKvcache::Args;

Status CheckScaledLatents(const Args& args) {
  constexpr int kHeadSize = ScaledLatent::kLatentSize + ScaledLatent::kRopeSize;
  const Tensor& cache = args.k_cache;
  if (cache.dtype() != DataType::kUInt8 &&
      cache.dtype() != DataType::kFloat8E4M3) {
    return InvalidType("`k_cache` must have dtype uint8 or ",
                       DataType::kFloat8E4M3, " with `is_fp8_kvcache`, got ",
                       cache.dtype());
  }
  if (cache.size(3) != ScaledLatent::kBytes) {
    return InvalidArgument("`k_cache` must have keys of ", ScaledLatent::kBytes,
                           " bytes with `is_fp8_kvcache`, got shape ",
                           cache.shape());
  }
  if (args.q.size(3) != kHeadSize) {
    return InvalidArgument("`q` must have heads of ", kHeadSize,
                           " with `is_fp8_kvcache`, got shape ",
                           args.q.shape());
  }
  if (args.head_dim_v == ScaledLatent::kLatentSize) return {};
  return InvalidArgument("`head_dim_v` must be ", ScaledLatent::kLatentSize,
                         " with `is_fp8_kvcache`, got ", args.head_dim_v);
}

Status CheckPlainCache(const Args& args, DataType dtype) {
  const Tensor& cache = args.k_cache;
  if (cache.dtype() == DataType::kUInt8) {
    return InvalidType(
        "`k_cache` must have a float dtype without `is_fp8_kvcache`, got ",
        cache.dtype());
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckCacheType("k_cache", cache, dtype));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(
      "k_cache", cache,
      {cache.size(0), cache.size(1), cache.size(2), args.q.size(3)}));
  return CheckBetween("head_dim_v", args.head_dim_v, 0, args.q.size(3));
}

Status CheckDense(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckNeeds("topk_length", args.topk_length, "indices", args.indices));
  if (!args.block_table.defined() || !args.cache_seqlens.defined()) {
    return InvalidArgument(
        "`", args.block_table.defined() ? "cache_seqlens" : "block_table",
        "` must be a tensor without `indices`, got none");
  }
  const int64_t batch = args.q.size(0);
  INFINI_OPS_RETURN_IF_ERROR(CheckBlockTable(args.block_table, args.k_cache));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("block_table", args.block_table,
                                        {batch, args.block_table.size(1)}));
  return CheckShape("cache_seqlens", args.cache_seqlens, {batch});
}

Status CheckSparse(const Args& args) {
  if (args.causal)
    return InvalidArgument("`causal` must be false with `indices`, got true");
  const int64_t batch = args.q.size(0);
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("indices", args.indices, 3));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape(
      "indices", args.indices, {batch, args.q.size(1), args.indices.size(2)}));
  return CheckShape("topk_length", args.topk_length, {batch});
}

Status CheckSlots(const Tensor& indices, const Attention& attention,
                  const Sequence& sequence) {
  const int64_t count = attention.pages * attention.page_size;
  IndexArray slots = attention.slots.From(sequence.row);
  slots.row_stride = ByteStride(indices, 1);
  for (int64_t token = 0; token < sequence.queries; ++token) {
    for (int64_t key = 0; key < sequence.keys; ++key) {
      if (slots(token, key) < count) continue;
      return Failure(StatusCode::kOutOfRange,
                     "`indices` must hold indexes below ", count, ", got ",
                     slots(token, key), " at (", sequence.row, ", ", token,
                     ", ", key, ")");
    }
  }
  return {};
}

}  // namespace

StatusOr<FlashMlaWithKvcache::Outputs> FlashMlaWithKvcache::Check(
    const Args& args) {
  const Tensor& q = args.q;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("q", q, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k_cache", args.k_cache, 4));
  const DataType dtype = OutputType(q, CacheTypeOf(args), args.out);
  INFINI_OPS_RETURN_IF_ERROR(args.is_fp8_kvcache
                                 ? CheckScaledLatents(args)
                                 : CheckPlainCache(args, dtype));
  const int64_t kv_heads = args.k_cache.size(2);
  INFINI_OPS_RETURN_IF_ERROR(CheckGroups("k_cache", kv_heads, q.size(2)));
  INFINI_OPS_RETURN_IF_ERROR(args.indices.defined() ? CheckSparse(args)
                                                    : CheckDense(args));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("attn_sink", args.attn_sink, {q.size(2)}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBroadcasts("descale_q", args.descale_q, {q.size(0), kv_heads}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBroadcasts("descale_k", args.descale_k, {q.size(0), kv_heads}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckScale("softmax_scale", args.softmax_scale, dtype));
  return OutputsOf(args, dtype, DataType::kFloat32);
}

Status FlashMlaWithKvcache::CheckValues(const Args& args) {
  if (!args.q.device().is_cpu() || args.softmax_lse.numel() == 0) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckDescale("descale_q", args.descale_q));
  INFINI_OPS_RETURN_IF_ERROR(CheckDescale("descale_k", args.descale_k));
  const Attention attention = ProblemOf(args);
  const bool is_sparse = args.indices.defined();
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes(is_sparse ? "topk_length" : "cache_seqlens",
                   is_sparse ? args.topk_length : args.cache_seqlens, 0,
                   attention.key_capacity + 1));
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Sequence sequence = attention.SequenceAt(i);
    INFINI_OPS_RETURN_IF_ERROR(
        is_sparse ? CheckSlots(args.indices, attention, sequence)
                  : CheckPages(attention, sequence, {0, sequence.keys}));
  }
  return {};
}

}  // namespace infini::ops
