#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "ops/flash_attn_varlen_func/problem.h"
#include "ops/kernels/attention/options.h"

namespace infini::ops {
namespace {

Status CheckStarts(std::string_view name, const Tensor& tensor, int64_t total) {
  INFINI_OPS_RETURN_IF_ERROR(CheckIndexes(name, tensor, 0, total + 1));
  const IndexArray starts = IndexArray::Of(tensor);
  for (int64_t i = 1; i < tensor.size(0); ++i) {
    if (starts(i) < starts(i - 1)) {
      return InvalidArgument("`", name, "` must never fall, got ",
                             starts(i - 1), " and then ", starts(i));
    }
  }
  return {};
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
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("cu_seqlens_k", args.cu_seqlens_k, {batch + 1}));
  INFINI_OPS_RETURN_IF_ERROR(
      FlashArguments(args, args.k, args.v).Check("k", "v", batch));
  if (args.block_table.defined()) {
    INFINI_OPS_RETURN_IF_ERROR(CheckShape("block_table", args.block_table,
                                          {batch, args.block_table.size(1)}));
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckNoDropout(args.dropout_p));
  const DataType dtype = args.q.dtype();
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
  INFINI_OPS_RETURN_IF_ERROR(CheckStarts(
      "cu_seqlens_k", args.cu_seqlens_k,
      args.block_table.defined() ? Attention::kOpen : args.k.size(0)));
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Sequence sequence = attention.SequenceAt(i);
    if (!sequence.is_valid) {
      return Failure(StatusCode::kOutOfRange,
                     "`cu_seqlens_k` must give lengths of at most ",
                     attention.key_capacity,
                     ", which `block_table` holds; got ",
                     attention.key_ends(i) - attention.key_begins(i));
    }
    INFINI_OPS_RETURN_IF_ERROR(CheckPages(
        attention, sequence, attention.Visible(sequence, 0, sequence.queries)));
  }
  return {};
}

}  // namespace infini::ops
