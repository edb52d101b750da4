#include <cmath>

#include "infini/ops/flash_attn_with_kvcache.h"
#include "ops/flash_attn_with_kvcache/problem.h"
#include "ops/kernels/attention/aten.h"
#include "ops/kernels/rope/aten.h"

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

Status Append(const KvcacheArgs& args, const Attention& attention,
              const Sequences& sequences) {
  if (attention.new_keys == 0) return {};
  const Value positions = sequences.lengths + Range(attention.new_keys, args.q);
  const Places places(attention, args.block_table, sequences.rows,
                      positions("clamp_max", attention.key_capacity - 1));
  const int64_t count = attention.batch * attention.new_keys;
  INFINI_OPS_RETURN_IF_ERROR(places.Write(args.k_cache, count,
                                          sequences.is_valid,
                                          Rotated(args, args.k, positions)));
  return places.Write(args.v_cache, count, sequences.is_valid, args.v);
}

}  // namespace

// The lengths stay on the device, so each call reads the rows in full.
Status Compose(const KvcacheArgs& args) {
  const Attention attention = ProblemOf(args);
  const int64_t queries = args.q.size(1), keys = attention.key_capacity;
  const Value zero = Call("new_zeros", args.q, Integers());
  Value results = Value::List{zero, zero - INFINITY};
  if (attention.batch > 0 && attention.rows > 0 && keys > 0 &&
      args.k_cache.size(0) > 0) {
    const Sequences sequences(args, attention);
    INFINI_OPS_RETURN_IF_ERROR(Append(args, attention, sequences));
    const Value steps =
        Range(queries, args.q) * NewTokensOf(args).queries_advance;
    const Places places(
        attention, args.block_table, sequences.rows,
        Range(keys, args.q)("expand", Integers{attention.batch, keys}));
    results =
        Attend(attention,
               {Rotated(args, args.q, sequences.lengths + steps),
                places.Read(args.k_cache), places.Read(args.v_cache),
                args.alibi_slopes, sequences.begins,
                (sequences.lengths + attention.new_keys) * sequences.is_valid,
                attention.batch, queries, keys});
  }
  INFINI_OPS_RETURN_IF_ERROR(Write(args.out, results[0]));
  return args.softmax_lse.defined() ? Write(args.softmax_lse, results[1])
                                    : Status();
}

}  // namespace infini::ops::aten
