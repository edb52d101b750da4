#include <cstdint>

#include "infini/ops/runtime/checks.h"
#include "ops/flash_attn_varlen_func/problem.h"
#include "ops/kernels/attention/options.h"
#include "ops/kernels/varlen/checks.h"

namespace infini::ops {
namespace {

using Args = FlashAttnVarlenFunc::Args;

Status CheckKeys(const Args& args, int64_t batch) {
  const bool is_paged = args.block_table.defined();
  if (!args.cu_seqlens_k.defined() && !(is_paged && args.seqused_k.defined())) {
    return InvalidArgument(
        "`cu_seqlens_k` must be a tensor, unless `block_table` and `seqused_k` "
        "are; got none");
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("cu_seqlens_k", args.cu_seqlens_k, {batch + 1}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("seqused_k", args.seqused_k, {batch}));
  if (!is_paged) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckBlockTable(args.block_table, args.k));
  return CheckShape("block_table", args.block_table,
                    {batch, args.block_table.size(1)});
}

Status CheckMask(const Tensor& mask, int64_t tokens) {
  if (!mask.defined()) return {};
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("new_token_mask", mask, 2));
  return CheckShape("new_token_mask", mask, {tokens, mask.size(1)});
}

// For sequence `index`, whose length is out of range.
Status LengthError(const Args& args, const Attention& attention,
                   int64_t index) {
  const bool has_lengths = args.seqused_k.defined();
  const bool is_paged = args.block_table.defined();
  const int64_t begin = attention.key_begins ? attention.key_begins(index) : 0;
  return Failure(
      StatusCode::kOutOfRange, "`", has_lengths ? "seqused_k" : "cu_seqlens_k",
      "` must give lengths of at most ",
      attention.key_capacity - (is_paged ? 0 : begin), ", which `",
      is_paged ? "block_table" : "k", "` holds for sequence ", index, "; got ",
      attention.key_ends(index) - (has_lengths ? 0 : begin));
}

}  // namespace

StatusOr<FlashAttnVarlenFunc::Outputs> FlashAttnVarlenFunc::Check(
    const Args& args) {
  const int key_rank = args.block_table.defined() ? 4 : 3;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("q", args.q, 3));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k", args.k, key_rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("v", args.v, key_rank));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("cu_seqlens_q", args.cu_seqlens_q, 1));
  const int64_t batch = args.cu_seqlens_q.size(0) - 1;
  if (batch < 0) return InvalidArgument("`cu_seqlens_q` must not be empty");
  INFINI_OPS_RETURN_IF_ERROR(CheckKeys(args, batch));
  const FlashArguments flash(args, args.k, args.v);
  INFINI_OPS_RETURN_IF_ERROR(flash.Check("k", "v", batch));
  INFINI_OPS_RETURN_IF_ERROR(CheckMask(args.new_token_mask, args.q.size(0)));
  INFINI_OPS_RETURN_IF_ERROR(CheckNoDropout(args.dropout_p));
  const DataType dtype = flash.dtype();
  Outputs outputs = OutputsOf(args, dtype, DataType::kFloat32, dtype);
  if (args.s_dmask.defined() && args.s_dmask.numel() == 0)
    outputs[2] = Like(args.s_dmask);
  return outputs;
}

Status FlashAttnVarlenFunc::CheckValues(const Args& args) {
  if (!args.q.device().is_cpu()) return {};
  const Attention attention = ProblemOf(args);
  INFINI_OPS_RETURN_IF_ERROR(
      CheckStarts("cu_seqlens_q", args.cu_seqlens_q, args.q.size(0)));
  if (attention.key_begins) {
    INFINI_OPS_RETURN_IF_ERROR(CheckStarts(
        "cu_seqlens_k", args.cu_seqlens_k,
        args.block_table.defined() ? Attention::kOpen : args.k.size(0)));
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckIndexes("seqused_k", args.seqused_k, 0, Attention::kOpen));
  INFINI_OPS_RETURN_IF_ERROR(
      FlashArguments(args, args.k, args.v).CheckDescales());
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Sequence sequence = attention.SequenceAt(i);
    if (!sequence.is_valid) return LengthError(args, attention, i);
    INFINI_OPS_RETURN_IF_ERROR(CheckPages(
        attention, sequence, attention.Visible(sequence, 0, sequence.queries)));
  }
  return {};
}

}  // namespace infini::ops
