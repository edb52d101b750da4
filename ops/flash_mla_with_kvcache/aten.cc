#include "ops/kernels/attention/aten.h"

#include <algorithm>
#include <cstdint>

#include "infini/ops/flash_mla_with_kvcache.h"
#include "ops/flash_mla_with_kvcache/problem.h"
#include "ops/kernels/attention/scaled_latent.h"

namespace infini::ops::aten {

namespace {

using MlaArgs = FlashMlaWithKvcache::Args;

constexpr int64_t kMostGathered = int64_t{1} << 26;  // Elements of keys.

// Returns float32 keys. `latents` has the bytes of each in its last dimension.
Value Dequantized(const Value& latents) {
  const Value bytes = latents("contiguous");
  const auto field = [&](int offset, int count, DataType dtype) {
    return As(
        bytes("narrow", -1, offset, count * SizeOf(dtype))("view.dtype", dtype),
        DataType::kFloat32);
  };
  const Value values =
      field(0, ScaledLatent::kLatentSize, DataType::kFloat8E4M3);
  const Value scales = field(ScaledLatent::kScalesOffset, ScaledLatent::kGroups,
                             DataType::kFloat32);
  const Value rope = field(ScaledLatent::kRopeOffset, ScaledLatent::kRopeSize,
                           DataType::kBFloat16);
  const Value scaled = values * scales("repeat_interleave.self_int",
                                       ScaledLatent::kGroupSize, -1);
  return Call("cat", Value::List{scaled, rope}, -1);
}

// Gives `batch` the first `lengths` keys of `places`, or none if they do not
// hold so many.
void SetKeys(const MlaArgs& args, const Attention& attention,
             const Places& places, const Value& lengths, Batch& batch) {
  const Value keys = places.Read(args.k_cache);
  batch.keys = attention.key_capacity;
  batch.k = attention.are_scaled_latents ? Dequantized(keys) : keys;
  batch.v = batch.k("narrow", -1, 0, attention.value_size);
  batch.ends = (lengths * (lengths <= batch.keys))("unsqueeze", 1);
  batch.begins = batch.ends * 0;
}

Value AttendDense(const MlaArgs& args, const Attention& attention) {
  Batch batch;
  batch.size = attention.batch;
  batch.queries = attention.query_capacity;
  batch.q = args.q;
  batch.sinks = args.attn_sink;
  batch.q_descale = args.descale_q;
  batch.k_descale = batch.v_descale = args.descale_k;
  const int64_t keys = attention.key_capacity;
  const Places places(
      attention, args.block_table, Range(batch.size, args.q)("unsqueeze", 1),
      Range(keys, args.q)("expand", Integers{batch.size, keys}));
  SetKeys(args, attention, places, Wide(args.cache_seqlens), batch);
  return Attend(attention, batch);
}

// Each query token is a sequence. It takes few at a time, to bound the memory
// of their keys.
Value AttendSparse(const MlaArgs& args, const Attention& attention) {
  const int64_t tokens = attention.query_capacity;
  const int64_t total = attention.batch * tokens;
  const Value q = Call("flatten.using_ints", args.q, 0, 1)("unsqueeze", 1);
  const Value slots = Wide(args.indices)("flatten.using_ints", 0, 1);
  const Value lengths =
      args.topk_length.defined()
          ? Wide(args.topk_length)
          : slots("new_full", Integers{attention.batch}, attention.key_end);
  const Value owners = Range(total, slots)("floor_divide.Scalar", tokens);
  const int64_t per_token = std::max<int64_t>(
      attention.key_capacity * attention.kv_heads * attention.head_size, 1);
  const int64_t step = std::max<int64_t>(kMostGathered / per_token, 1);
  Value::List outs, sums;
  for (int64_t first = 0; first < total; first += step) {
    Batch batch;
    batch.size = std::min(step, total - first);
    batch.queries = 1;
    const auto own = [&](const Value& all) {
      return all("narrow", 0, first, batch.size);
    };
    const auto descales = [&](const Tensor& all) {
      if (!all.defined()) return Value();
      return Call("expand", all, Integers{attention.batch, attention.kv_heads})(
          "index_select", 0, own(owners));
    };
    batch.q = own(q);
    batch.sinks = args.attn_sink;
    batch.q_descale = descales(args.descale_q);
    batch.k_descale = batch.v_descale = descales(args.descale_k);
    const Places places(attention, own(slots));
    batch.has_key = places.exists();
    SetKeys(args, attention, places, lengths("index_select", 0, own(owners)),
            batch);
    const Value results = Attend(attention, batch);
    outs.push_back(results[0]);
    sums.push_back(results[1]);
  }
  const Value lse = Call("cat", sums)(
      "reshape", Integers{attention.batch, tokens, attention.heads});
  return Value::List{Call("cat", outs)("reshape", args.out.shape()), lse("mT")};
}

}  // namespace

// The lengths stay on the device, so each call reads all the listed keys.
Status Compose(const MlaArgs& args) {
  if (args.softmax_lse.numel() == 0) return {};
  const Attention attention = ProblemOf(args);
  const bool has_keys = attention.key_capacity > 0 && attention.pages > 0 &&
                        attention.page_size > 0;
  return WriteResults(args.out, args.softmax_lse,
                      !has_keys
                          ? AttendToNothing(attention, args.attn_sink, args.q)
                      : args.indices.defined() ? AttendSparse(args, attention)
                                               : AttendDense(args, attention));
}

}  // namespace infini::ops::aten
