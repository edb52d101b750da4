#include <cstdint>

#include "infini/ops/flash_attn_with_kvcache.h"
#include "ops/flash_attn_with_kvcache/problem.h"
#include "ops/kernels/attention/aten.h"
#include "ops/kernels/rope/aten.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

namespace {

using KvcacheArgs = FlashAttnWithKvcache::Args;

// Columns, with a row for each sequence. One out of range has no keys.
struct Sequences {
  Sequences(const KvcacheArgs& args, const Attention& attention) {
    const Value zeros = Call("new_zeros", args.q, Integers{attention.batch, 1},
                             DataType::kInt64);
    const auto column = [&](const Tensor& tensor, const Value& otherwise) {
      if (!tensor.defined()) return otherwise;
      return zeros + (tensor.rank() == 0 ? Value(tensor)
                                         : Call("unsqueeze", tensor, 1));
    };
    const Value given = column(args.cache_batch_idx,
                               Range(attention.batch, zeros)("unsqueeze", 1));
    rows = given("clamp", 0, attention.rows - 1);
    begins = column(args.cache_leftpad, zeros);
    lengths =
        column(args.cache_seqlens.tensor(), zeros + attention.key_capacity);
    is_valid = (rows == given) & (begins >= 0) & (begins <= lengths) &
               (lengths <= attention.key_capacity - attention.new_keys);
    lengths = lengths * is_valid;
  }

  Value rows, begins, lengths, is_valid;
};

// Returns a copy of `tokens`, each turned by the angles of its position.
Value Rotated(const KvcacheArgs& args, const Tensor& tokens,
              const Value& positions) {
  if (!args.rotary_cos.defined() || args.rotary_cos.numel() == 0) return tokens;
  const Value copy = Call("clone", tokens);
  const Rotation rotation(positions, args.rotary_cos, args.rotary_sin,
                          args.rotary_cos.size(0), tokens.dtype(),
                          args.rotary_interleaved);
  INFINI_OPS_RETURN_IF_ERROR(
      rotation.Apply(copy("narrow", -1, 0, 2 * args.rotary_cos.size(1))));
  return copy;
}

// Returns new `tokens` as the cache holds them.
Value Stored(const Attention& attention, const Value& tokens,
             const Tensor& descale) {
  const DataType dtype = attention.kv_dtype;
  Value stored = tokens;
  if (descale.defined()) {
    stored = As(tokens, DataType::kFloat32) /
             Call("atleast_2d", descale)("unsqueeze", 1)("unsqueeze", 3);
  }
  return IsFloat8(dtype) ? Saturated(stored, dtype) : As(stored, dtype);
}

Status Append(const KvcacheArgs& args, const Attention& attention,
              const Sequences& sequences) {
  if (attention.new_keys == 0) return {};
  const Value positions = sequences.lengths + Range(attention.new_keys, args.q);
  const Places places(attention, args.block_table, sequences.rows,
                      positions("clamp_max", attention.key_capacity - 1));
  const int64_t count = attention.batch * attention.new_keys;
  INFINI_OPS_RETURN_IF_ERROR(places.Write(
      args.k_cache, count, sequences.is_valid,
      Stored(attention, Rotated(args, args.k, positions), args.k_descale)));
  return places.Write(args.v_cache, count, sequences.is_valid,
                      Stored(attention, args.v, args.v_descale));
}

}  // namespace

// The lengths stay on the device, so each call reads the rows in full.
Status Compose(const KvcacheArgs& args) {
  const Attention attention = ProblemOf(args);
  if (attention.batch == 0 || attention.rows == 0 ||
      attention.key_capacity == 0 || args.k_cache.size(0) == 0) {
    return WriteResults(args.out, args.softmax_lse,
                        AttendToNothing(attention, args.s_aux, args.q));
  }
  const Sequences sequences(args, attention);
  INFINI_OPS_RETURN_IF_ERROR(Append(args, attention, sequences));
  Batch batch = Batch::WithOptionsOf(args);
  batch.size = attention.batch;
  batch.queries = attention.query_capacity;
  batch.keys = attention.key_capacity;
  const Value steps = Range(batch.queries, args.q) * QueriesAdvance(args);
  const Places places(
      attention, args.block_table, sequences.rows,
      Range(batch.keys, args.q)("expand", Integers{batch.size, batch.keys}));
  batch.q = Rotated(args, args.q, sequences.lengths + steps);
  batch.k = places.Read(args.k_cache);
  batch.v = places.Read(args.v_cache);
  batch.begins = sequences.begins;
  batch.ends = (sequences.lengths + attention.new_keys) * sequences.is_valid;
  batch.new_token_mask = args.new_token_mask;
  return WriteResults(args.out, args.softmax_lse, Attend(attention, batch));
}

}  // namespace infini::ops::aten
