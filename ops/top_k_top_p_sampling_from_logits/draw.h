// The way that a token is drawn, on every backend. It needs no sort.
//
// A token is picked by weight from the top k. It is accepted if the likelier
// ones weigh less than top-p allows. If not, neither is any token that is no
// likelier, so the next pick is among the rest. The accepted tokens are all
// there in every round, which makes the distribution exact, and a `top_p` of p
// takes about 1 + ln(1 / p) rounds. Weights are integers, so their sums are
// exact too.

// No include guard: the CPU backend reads this once per instruction set.
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "ops/kernels/sampling/setting.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

using Sampling = TopKTopPSamplingFromLogits;

// Turns a row's logits into weights. Infinite ones that equal the largest share
// the probability.
struct Weights {
  template <class V>
  INFINI_OPS_INLINE V Of(V logit) const {
    const V top = Splat<V>(largest);
    return Select(logit == top, Splat<V>(1),
                  FastExp((logit - top) * Splat<V>(scale))) *
           Splat<V>(unit);
  }

  float largest;
  float scale;  // 1 / temperature
  float unit;   // The likeliest token's weight.
};

// A row's settings.
struct Filters {
  constexpr bool Truncates() const { return top_k > 0 || min_p > 0; }

  // Whether a draw starts by weighing the whole row.
  constexpr bool WeighsAll() const {
    return !is_greedy && (!Truncates() || (is_joint && top_p < 1));
  }

  bool is_greedy;
  bool is_joint;
  float scale;
  float min_p;
  int top_k;  // 0 if it is no limit.
  float top_p;
};

// `candidates` start as the row's tokens. They have:
//   largest()         The row's largest logit.
//   First()           The first token that has it.
//   Mass()            The sum of their weights.
//   Pick(point)       The token that covers a point below the last Mass().
//   KeepFrom(logit)   Drops those below it.
//   KeepTop(k)        Drops those that k others are likelier than.
//   KeepAbove(token)  Drops those that are no likelier.
template <class Candidates>
INFINI_OPS_INLINE int64_t Draw(Candidates& candidates, const Filters& filters,
                               const RandomStream& stream) {
  if (filters.is_greedy) return candidates.First();
  const uint64_t whole =
      filters.Truncates() && filters.WeighsAll() ? candidates.Mass() : 0;
  if (filters.min_p > 0) {
    const float largest = candidates.largest();
    candidates.KeepFrom(
        fminf(largest + logf(filters.min_p) / filters.scale, largest));
  }
  if (filters.top_k > 0) candidates.KeepTop(filters.top_k);
  double limit = 0;
  int64_t drawn = 0;
  for (uint32_t round = 0;; ++round) {
    const uint64_t mass = candidates.Mass();
    if (round == 0) {
      limit = static_cast<double>(filters.top_p) * (whole ? whole : mass);
    } else if (mass == 0 || mass < limit) {
      return drawn;
    }
    const auto token = candidates.Pick(
        static_cast<unsigned __int128>(stream[round]) * mass >> 64);
    drawn = token.index;
    if (!(filters.top_p < 1)) return drawn;
    candidates.KeepAbove(token);
  }
}

// A call's arguments, as a kernel's parameter.
struct Draws {
  explicit Draws(const Sampling::Args& args)
      : rows(args.logits.size(0)),
        tokens(args.logits.size(1)),
        unit(std::ldexp(1.0f, __builtin_clzll(tokens) - 1)),
        is_joint(args.filter_apply_order == "joint"),
        temperature(args.temperature, 1),
        min_p(args.min_p),
        top_k(args.top_k),
        top_p(args.top_p),
        seeds(args.seed, args.offset),
        indices(View1D::Along(args.indices)),
        out(View1D::Along(args.out)),
        num_logprobs(args.num_logprobs),
        logprobs(View2D::Of(args.logprobs)),
        logprob_token_ids(View2D::Of(args.logprob_token_ids)) {}

  constexpr bool WantsLogprobs() const {
    return logprobs.first.data || logprob_token_ids.first.data;
  }

  INFINI_OPS_INLINE int64_t RowOf(int64_t draw) const {
    return indices.data ? IndexAt(indices, draw) : draw;
  }

  INFINI_OPS_INLINE Filters FiltersOf(int64_t row) const {
    const float t = temperature.FloatOf(row);
    const int64_t k = top_k.Of<int64_t>(row);
    return {!(t > 0),
            is_joint,
            fminf(fmaxf(1 / t, FLT_MIN), FLT_MAX),
            min_p.FloatOf(row),
            0 < k && k < tokens ? static_cast<int>(k) : 0,
            top_p.FloatOf(row)};
  }

  // `mass` is the whole row's, with no temperature.
  INFINI_OPS_INLINE float Logprob(float logit, float largest,
                                  uint64_t mass) const {
    return (logit == largest ? 0 : logit - largest) - logf(mass / unit);
  }

  INFINI_OPS_INLINE void WriteLogprob(int64_t draw, int place, int64_t token,
                                      float logprob) const {
    if (logprobs.first.data) WriteAt(logprobs[draw].From(place).data, logprob);
    if (logprob_token_ids.first.data)
      SetIndex(logprob_token_ids[draw], place, token);
  }

  int64_t rows;
  int tokens;
  float unit;  // With it, a row's weights sum to less than 2^63.
  bool is_joint;
  Setting temperature;
  Setting min_p;
  Setting top_k;
  Setting top_p;
  Seeds seeds;
  View1D indices;
  View1D out;
  int num_logprobs;
  View2D logprobs;
  View2D logprob_token_ids;
};

INFINI_OPS_END_KERNEL
