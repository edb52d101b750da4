#include "ops/kernels/attention/aten.h"

#include <algorithm>
#include <cmath>

namespace infini::ops::aten {
namespace {

constexpr int64_t kMostScores = int64_t{1} << 24;

}  // namespace

Places::Places(const Attention& attention, const Tensor& page_table,
               const Value& rows, const Value& positions)
    : pages_(rows("expand_as", positions)),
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

Value Places::Read(const Value& cache) const {
  const Value tokens = cache("index.Tensor", Value::List{pages_, offsets_});
  return Where(exists_("unsqueeze", 2)("unsqueeze", 3), tokens, 0);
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
  const Value q =
      by_head(batch.q)("unflatten.int", 1, Integers{kv_heads, group});
  const Value k = by_head(batch.k)("mT"), v = by_head(batch.v);
  const Value keys = Range(batch.keys, q), ends = per_sequence(batch.ends);
  const Value is_own = (keys >= per_sequence(batch.begins)) & (keys < ends);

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
    const Value shown = is_own & (ahead >= -attention.window_left) &
                        (ahead <= attention.window_right);

    Value scores = times(q("narrow", 3, first, count), k) * attention.scale;
    if (attention.softcap > 0)
      scores = (scores / attention.softcap)("tanh") * attention.softcap;
    if (batch.slopes.is_given()) {
      const Value slopes =
          batch.slopes("unflatten.int", -1, Integers{kv_heads, group, 1, 1});
      scores = scores - slopes * ahead("abs");
    }
    scores = Where(shown, scores, -INFINITY);
    const Value sum = scores("logsumexp", kLast, true);
    const Value weights =
        Where(~(sum == -INFINITY), scores("softmax.int", -1), 0);
    const Value is_seen = shown("any.dim", 3)("mT");
    outs.push_back(times(weights, Where(is_seen, v, 0)));
    sums.push_back(sum("squeeze.dim", -1));
  }
  const auto joined = [](const Value::List& parts) {
    return Call("cat", parts, 3)("flatten.using_ints", 1, 2);
  };
  return Value::List{joined(outs)("transpose.int", 1, 2), joined(sums)};
}

}  // namespace infini::ops::aten
