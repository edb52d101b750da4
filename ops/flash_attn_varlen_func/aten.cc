#include <cmath>

#include "infini/ops/flash_attn_varlen_func.h"
#include "ops/flash_attn_varlen_func/problem.h"
#include "ops/kernels/attention/aten.h"
#include "platforms/torch/backend.h"

namespace infini::ops::aten {

// Alone among the compositions, this waits for the device: it reads the lengths
// on the host, and then takes one sequence at a time.
Status Compose(const FlashAttnVarlenFunc::Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(query_starts,
                              Backend::Get().Fetch(args.cu_seqlens_q));
  INFINI_OPS_ASSIGN_OR_RETURN(key_starts,
                              Backend::Get().Fetch(args.cu_seqlens_k));
  Attention attention = ProblemOf(args);
  attention.query_starts = IndexArray::Of(
      {query_starts.data(), {query_starts.size()}, DataType::kInt64});
  attention.key_begins = IndexArray::Of(
      {key_starts.data(), {key_starts.size()}, DataType::kInt64});
  attention.key_ends = attention.key_begins.From(1);

  const Value q = Read(args.q), k = Read(args.k), v = Read(args.v);
  const Value out = q("new_zeros", args.out.shape());
  const Value lse = q("new_full", Integers{args.q.size(1), args.q.size(0)},
                      -INFINITY, DataType::kFloat32);
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Sequence sequence = attention.SequenceAt(i);
    if (sequence.queries == 0 || sequence.keys == 0) continue;
    const Value positions =
        Range(sequence.keys, q)("unsqueeze", 0) + sequence.first_key;
    const Places places(attention, args.block_table,
                        q("new_full", Integers{1, 1}, i, DataType::kInt64),
                        positions);
    const auto keys = [&](const Value& all) {
      return attention.page_table ? places.Read(all)
                                  : all("narrow", 0, sequence.first_key,
                                        sequence.keys)("unsqueeze", 0);
    };
    const auto own = [&](const Value& all, int dim) {
      return all("narrow", dim, sequence.first_query, sequence.queries)(
          "unsqueeze", 0);
    };
    const Value slopes = args.alibi_slopes.rank() == 2
                             ? Call("select.int", args.alibi_slopes, 0, i)
                             : Value(args.alibi_slopes);
    const Value zero = q("new_zeros", Integers{1, 1}, DataType::kInt64);
    const Value results = Attend(
        attention, {own(q, 0), keys(k), keys(v), slopes, zero,
                    zero + sequence.keys, 1, sequence.queries, sequence.keys});
    INFINI_OPS_RETURN_IF_ERROR(Write(own(out, 0), results[0]));
    INFINI_OPS_RETURN_IF_ERROR(Write(own(lse, 1), results[1]));
  }
  INFINI_OPS_RETURN_IF_ERROR(Write(args.out, out));
  return args.softmax_lse.defined() ? Write(args.softmax_lse, lse) : Status();
}

}  // namespace infini::ops::aten
