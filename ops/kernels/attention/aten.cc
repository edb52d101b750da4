#include "ops/kernels/attention/aten.h"

#include <algorithm>
#include <cmath>

namespace infini::ops::aten {
namespace {

constexpr int64_t kMostScores = int64_t{1} << 24;

// Returns [size, 1, 1, count, keys] for `count` queries from `first`. `columns`
// is [size, 1, 1, 1, keys], and counts from each sequence's first new token.
Value ShownByMask(const Attention& attention, const Batch& batch,
                  const Value& columns, int64_t first, int64_t count) {
  const int64_t width = attention.mask_width;
  const Value rows = batch.new_token_mask(
      "expand", Integers{batch.size, batch.queries, width})(
      "narrow", 1, first, count)("unsqueeze", 1)("unsqueeze", 1);
  const Value inside = columns("clamp", 0, width - 1);
  const Value places = inside("expand", Integers{-1, -1, -1, count, -1});
  return rows("gather", -1, places) | ~(inside == columns);
}

}  // namespace

Places::Places(const Attention& attention, const Tensor& page_table,
               const Value& rows, const Value& positions)
    : dtype_(attention.kv_dtype),
      pages_(rows("expand_as", positions)),
      offsets_(positions),
      exists_(positions >= 0) {
  if (!page_table.defined()) return;
  const Value::List entries = {
      rows, positions("floor_divide.Scalar", attention.page_size)};
  const Value given = Wide(page_table)("index.Tensor", entries);
  pages_ = given("clamp", 0, attention.pages - 1);
  offsets_ = positions % attention.page_size;
  exists_ = pages_ == given;
}

Places::Places(const Attention& attention, const Value& slots)
    : dtype_(attention.kv_dtype) {
  const Value inside =
      slots("clamp", 0, attention.pages * attention.page_size - 1);
  pages_ = inside("floor_divide.Scalar", attention.page_size);
  offsets_ = inside % attention.page_size;
  exists_ = inside == slots;
}

Value Places::Read(const Value& cache) const {
  const Value bits =
      Bits(cache, dtype_)("index.Tensor", Value::List{pages_, offsets_});
  return Where(exists_("unsqueeze", 2)("unsqueeze", 3), bits, 0)("view.dtype",
                                                                 dtype_);
}

Status Places::Write(const Tensor& cache, int64_t count, const Value& is_wanted,
                     const Value& tokens) const {
  const auto flat = [](const Value& tensor) {
    return tensor("flatten.using_ints", 0, 1);
  };
  return PutRows(cache, count, {flat(pages_), flat(offsets_)},
                 flat(exists_ & is_wanted), flat(tokens));
}

// Scores are [size, kv_heads, group, queries, keys].
Value Attend(const Attention& attention, const Batch& batch) {
  const int64_t kv_heads = attention.kv_heads;
  const int64_t group = attention.heads / std::max<int64_t>(kv_heads, 1);
  const auto by_head = [&](const Value& tokens) {
    return As(tokens, attention.compute_type())("transpose.int", 1, 2);
  };
  const auto per_sequence = [&](const Value& column) {
    return column("reshape", Integers{batch.size, 1, 1, 1, 1});
  };
  const auto descaled = [&](const Value& all, const Value& descale) {
    if (!descale.is_given()) return all;
    return all * descale("expand", Integers{batch.size, kv_heads})(
                     "reshape", Integers{batch.size, kv_heads, 1, 1, 1});
  };
  const Value q =
      by_head(batch.q)("unflatten.int", 1, Integers{kv_heads, group});
  const Value k = by_head(batch.k)("mT"), v = by_head(batch.v);
  const Value keys = Range(batch.keys, q), ends = per_sequence(batch.ends);
  Value is_own = (keys >= per_sequence(batch.begins)) & (keys < ends);
  if (batch.has_key.is_given())
    is_own = is_own & batch.has_key("view_as", is_own);

  const int64_t per_query =
      std::max<int64_t>(batch.size * attention.heads * batch.keys, 1);
  const int64_t step = std::max<int64_t>(kMostScores / per_query, 1);
  Value::List outs, sums;
  for (int64_t first = 0; first == 0 || first < batch.queries; first += step) {
    const int64_t count = std::min(step, batch.queries - first);
    // The heads of a group are rows of one product, so that no key is copied.
    const auto times = [&](const Value& rows, const Value& matrix) {
      return rows("flatten.using_ints", 2, 3)("matmul", matrix)(
          "unflatten.int", 2, Integers{group, count});
    };
    const Value ahead =
        keys -
        (ends + (Range(count, q)("unsqueeze", 1) + (first - batch.queries)));
    Value shown = is_own & (ahead >= -attention.window_left) &
                  (ahead <= attention.window_right);
    if (attention.mask_width > 0) {
      shown = shown & ShownByMask(attention, batch,
                                  keys - (ends - batch.queries), first, count);
    }

    Value scores = times(q("narrow", 3, first, count), k) * attention.scale;
    scores = descaled(descaled(scores, batch.q_descale), batch.k_descale);
    if (attention.softcap > 0)
      scores = (scores / attention.softcap)("tanh") * attention.softcap;
    if (batch.slopes.is_given()) {
      const Value slopes =
          batch.slopes("unflatten.int", -1, Integers{kv_heads, group, 1, 1});
      scores = scores - slopes * ahead("abs");
    }
    scores = Where(shown, scores, -INFINITY);
    Value sum = scores("logsumexp", kLast, true);
    Value weights = scores("softmax.int", -1);
    const Value has_keys = ~(sum == -INFINITY);
    if (batch.sinks.is_given()) {
      const Value sinks = As(batch.sinks, attention.compute_type())(
          "reshape", Integers{kv_heads, group, 1, 1});
      weights = weights * (sum - sinks)("sigmoid");
      if (!attention.lse_omits_sinks) sum = sum("logaddexp", sinks);
    }
    const Value is_seen = shown("any.dim", 3)("mT");
    const Value out = times(Where(has_keys, weights, 0), Where(is_seen, v, 0));
    outs.push_back(descaled(out, batch.v_descale));
    sums.push_back(sum("squeeze.dim", -1));
  }
  const auto joined = [](const Value::List& parts) {
    return Call("cat", parts, 3)("flatten.using_ints", 1, 2);
  };
  return Value::List{joined(outs)("transpose.int", 1, 2), joined(sums)};
}

Value AttendToNothing(const Attention& attention, const Tensor& sinks,
                      const Value& q) {
  const Value zero = q("new_zeros", Integers(), DataType::kFloat32);
  const bool has_sinks = sinks.defined() && !attention.lse_omits_sinks;
  return Value::List{zero,
                     has_sinks ? Wide(sinks)("unsqueeze", 1) : zero - INFINITY};
}

Status WriteResults(const Tensor& out, const Tensor& lse,
                    const Value& results) {
  INFINI_OPS_RETURN_IF_ERROR(Write(out, results[0]));
  return lse.defined() ? Write(lse, results[1]) : Status();
}

}  // namespace infini::ops::aten
