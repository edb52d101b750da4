#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"
#include "ops/flash_attn_with_kvcache/problem.h"
#include "ops/kernels/attention/options.h"

namespace infini::ops {
namespace {

using Args = FlashAttnWithKvcache::Args;

Status CheckRows(const Args& args) {
  const int64_t batch = args.q.size(0);
  const Tensor& lengths = args.cache_seqlens.tensor();
  if (lengths.rank() > 0)
    INFINI_OPS_RETURN_IF_ERROR(CheckShape("cache_seqlens", lengths, {batch}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("cache_batch_idx", args.cache_batch_idx, {batch}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("cache_leftpad", args.cache_leftpad, {batch}));
  const bool paged = args.block_table.defined();
  const Tensor& rows = paged ? args.block_table : args.k_cache;
  if (args.cache_batch_idx.defined() || rows.size(0) >= batch) return {};
  return InvalidArgument("`", paged ? "block_table" : "k_cache",
                         "` must have a row for each of ", batch,
                         " sequences, got shape ", rows.shape());
}

Status CheckNewTokens(const Args& args, DataType dtype) {
  INFINI_OPS_RETURN_IF_ERROR(CheckNeeds("k", args.k, "v", args.v));
  INFINI_OPS_RETURN_IF_ERROR(CheckNeeds("v", args.v, "k", args.k));
  if (!args.k.defined()) return {};
  INFINI_OPS_RETURN_IF_ERROR(
      CheckNeeds("k", args.k, "cache_seqlens", args.cache_seqlens.tensor()));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k", args.k, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("k", args.k, dtype));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("v", args.v, dtype));
  Tensor::Shape shape = {args.q.size(0), args.k.size(1), args.k_cache.size(2),
                         args.k_cache.size(3)};
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("k", args.k, shape));
  shape.back() = args.v_cache.size(3);
  return CheckShape("v", args.v, shape);
}

Status CheckAngles(const Args& args) {
  const Tensor &cos = args.rotary_cos, &sin = args.rotary_sin;
  INFINI_OPS_RETURN_IF_ERROR(CheckNeeds("rotary_cos", cos, "rotary_sin", sin));
  INFINI_OPS_RETURN_IF_ERROR(CheckNeeds("rotary_sin", sin, "rotary_cos", cos));
  if (!cos.defined()) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckNeeds("rotary_cos", cos, "k", args.k));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("rotary_cos", cos, 2));
  if (2 * cos.size(1) > args.q.size(3)) {
    return InvalidArgument("`rotary_cos` must have a width of at most ",
                           args.q.size(3) / 2, ", got shape ", cos.shape());
  }
  if (IsFloat8(args.q.dtype())) {
    return InvalidType("`q` must not be float8 with `rotary_cos`, got ",
                       args.q.dtype());
  }
  if (args.v_cache.size(3) != args.q.size(3)) {
    return InvalidArgument("`v_cache` must have the head size of `q`, ",
                           args.q.size(3), ", with `rotary_cos`; got shape ",
                           args.v_cache.shape());
  }
  return CheckAlike("rotary_sin", sin, cos);
}

Status CheckMask(const Args& args) {
  const Tensor& mask = args.new_token_mask;
  if (!mask.defined()) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("new_token_mask", mask, 1));
  return CheckBroadcasts("new_token_mask", mask,
                         {args.q.size(0), args.q.size(1), mask.size(-1)});
}

Status CheckSequence(const Args& args, const Attention& attention,
                     int64_t index) {
  const Sequence sequence = attention.SequenceAt(index);
  const int64_t length =
      attention.key_ends ? attention.key_ends(index) : attention.key_end;
  if (!sequence.is_valid) {
    return Failure(StatusCode::kOutOfRange,
                   "`cache_leftpad` must hold indexes from 0 to the length, ",
                   length, ", got ", attention.key_begins(index));
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckPages(
      attention, sequence, attention.Visible(sequence, 0, sequence.queries)));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckPages(attention, sequence,
                 {sequence.keys - attention.new_keys, sequence.keys}));
  if (!args.rotary_cos.defined()) return {};
  const int64_t queries = QueriesAdvance(args) ? sequence.queries : 1;
  const int64_t needed = length + std::max(attention.new_keys, queries);
  if (needed <= args.rotary_cos.size(0)) return {};
  return Failure(StatusCode::kOutOfRange, "`rotary_cos` must have ", needed,
                 " positions, got shape ", args.rotary_cos.shape());
}

}  // namespace

StatusOr<FlashAttnWithKvcache::Outputs> FlashAttnWithKvcache::Check(
    const Args& args) {
  const Tensor& q = args.q;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("q", q, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k_cache", args.k_cache, 4));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("v_cache", args.v_cache, 4));
  const FlashArguments flash(args, args.k_cache, args.v_cache);
  INFINI_OPS_RETURN_IF_ERROR(flash.Check("k_cache", "v_cache", q.size(0)));
  INFINI_OPS_RETURN_IF_ERROR(CheckBlockTable(args.block_table, args.k_cache));
  INFINI_OPS_RETURN_IF_ERROR(CheckRows(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckNewTokens(args, flash.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckAngles(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckMask(args));
  return OutputsOf(args, flash.dtype(), DataType::kFloat32);
}

Status FlashAttnWithKvcache::CheckValues(const Args& args) {
  const bool is_cpu = args.q.device().is_cpu();
  if (!is_cpu && !IsHostNumber(args.cache_seqlens.tensor())) return {};
  const Attention attention = ProblemOf(args);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("cache_seqlens", args.cache_seqlens.tensor(), 0,
                   attention.key_capacity - attention.new_keys + 1));
  if (!is_cpu) return {};
  INFINI_OPS_RETURN_IF_ERROR(
      FlashArguments(args, args.k_cache, args.v_cache).CheckDescales());
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("cache_batch_idx", args.cache_batch_idx, 0, attention.rows));
  if (!attention.writes()) return {};
  for (int64_t i = 0; i < attention.batch; ++i)
    INFINI_OPS_RETURN_IF_ERROR(CheckSequence(args, attention, i));
  return {};
}

}  // namespace infini::ops
