#include <cmath>
#include <cstdint>
#include <vector>

#include "infini/ops/flash_attn_varlen_func.h"
#include "ops/flash_attn_varlen_func/problem.h"
#include "ops/kernels/attention/aten.h"
#include "platforms/torch/backend.h"

namespace infini::ops::aten {

namespace {

using VarlenArgs = FlashAttnVarlenFunc::Args;

// Both pass on a tensor that is left out.
StatusOr<std::vector<int64_t>> Fetch(const Tensor& indexes) {
  if (!indexes.defined()) return std::vector<int64_t>();
  return Backend::Get().Fetch(indexes);
}

Tensor OnHost(const Tensor& indexes, std::vector<int64_t>& fetched) {
  if (!indexes.defined()) return {};
  return {fetched.data(), {fetched.size()}, DataType::kInt64};
}

// Returns member `index`, which has queries and keys, as a batch of one.
Batch BatchOf(const VarlenArgs& args, const Attention& attention, int64_t index,
              const Value& q, const Value& k, const Value& v) {
  const Sequence sequence = attention.SequenceAt(index);
  const Value zero = q("new_zeros", Integers{1, 1}, DataType::kInt64);
  const Places places(
      attention, args.block_table, zero + index,
      Range(sequence.keys, q)("unsqueeze", 0) + sequence.first_key);
  const auto keys = [&](const Value& all) {
    return attention.page_table ? places.Read(all)
                                : all("narrow", 0, sequence.first_key,
                                      sequence.keys)("unsqueeze", 0);
  };
  const auto queries = [&](const Value& all) {
    return all("narrow", 0, sequence.first_query, sequence.queries)("unsqueeze",
                                                                    0);
  };
  const auto row = [&](const Tensor& all) {
    const bool has_rows = all.rank() == 2 && all.size(0) > 1;
    return has_rows ? Call("select.int", all, 0, index) : Value(all);
  };
  Batch batch;
  batch.size = 1;
  batch.queries = sequence.queries;
  batch.keys = sequence.keys;
  batch.q = queries(q);
  batch.k = keys(k);
  batch.v = keys(v);
  batch.begins = zero;
  batch.ends = zero + sequence.keys;
  batch.sinks = args.s_aux;
  batch.slopes = row(args.alibi_slopes);
  batch.q_descale = row(args.q_descale);
  batch.k_descale = row(args.k_descale);
  batch.v_descale = row(args.v_descale);
  if (attention.mask) batch.new_token_mask = queries(args.new_token_mask);
  return batch;
}

}  // namespace

// Alone among the compositions, this waits for the device: it reads the lengths
// on the host, and then takes one sequence at a time.
Status Compose(const VarlenArgs& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(query_starts, Fetch(args.cu_seqlens_q));
  INFINI_OPS_ASSIGN_OR_RETURN(key_starts, Fetch(args.cu_seqlens_k));
  INFINI_OPS_ASSIGN_OR_RETURN(lengths, Fetch(args.seqused_k));
  Attention attention = ProblemOf(args);
  attention.query_starts =
      IndexArray::Of(OnHost(args.cu_seqlens_q, query_starts));
  SetKeys(OnHost(args.cu_seqlens_k, key_starts),
          OnHost(args.seqused_k, lengths), args.block_table.defined(),
          attention);

  const Value q = Read(args.q), k = Read(args.k), v = Read(args.v);
  const Value out = q("new_zeros", args.out.shape(), attention.dtype);
  const Value lse = q("new_full", Integers{args.q.size(1), args.q.size(0)},
                      -INFINITY, DataType::kFloat32);
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Sequence sequence = attention.SequenceAt(i);
    if (sequence.queries == 0) continue;
    const auto own = [&](const Value& all, int dim) {
      return all("narrow", dim, sequence.first_query, sequence.queries)(
          "unsqueeze", 0);
    };
    const Value results =
        sequence.keys > 0
            ? Attend(attention, BatchOf(args, attention, i, q, k, v))
            : AttendToNothing(attention, args.s_aux, q);
    INFINI_OPS_RETURN_IF_ERROR(Write(own(out, 0), results[0]));
    INFINI_OPS_RETURN_IF_ERROR(Write(own(lse, 1), results[1]));
  }
  return WriteResults(args.out, args.softmax_lse, Value::List{out, lse});
}

}  // namespace infini::ops::aten
