// The way that a token is drawn, on every backend. It needs no sort.
//
// A token is picked by weight from the top k. It is accepted if the likelier
// ones weigh less than top-p allows. If not, neither is any token that is no
// likelier, so the next pick is among the rest. The accepted tokens are all
// there in every round, which makes the distribution exact, and a `top_p` of p
// takes about 1 + ln(1 / p) rounds. Weights are integers, so their sums are
// exact too.

// No include guard: the CPU backend reads this once per instruction set.
#include <cmath>
#include <cstdint>
#include <random>
#include <utility>

#include "infini/ops/top_k_top_p_sampling_from_logits.h"
#include "platforms/cpu/convert.h"
#include "platforms/portable/kernel.h"
#include "platforms/portable/philox.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

using Sampling = TopKTopPSamplingFromLogits;

// Infinite logits that equal the largest share the probability.
template <class V>
INFINI_OPS_INLINE V Weight(V logit, V largest, float unit) {
  return Select(logit == largest, Splat<V>(1), FastExp(logit - largest)) *
         Splat<V>(unit);
}

// A number, or a tensor with one for all or for each.
class Setting {
 public:
  explicit Setting(const Tensor& tensor) : view_(View1D::Along(tensor)) {
    if (!tensor.defined() || tensor.numel() != 1) return;
    view_.stride = 0;
    if (tensor.device().is_cpu())
      number_ =
          cpu::ReadConstant(std::exchange(view_.data, nullptr), view_.dtype);
  }

  template <class T>
  INFINI_OPS_INLINE T Of(int64_t index) const {
    return view_.data ? LoadAs<T>(view_.From(index).data, view_.dtype)
                      : number_.As<T>();
  }

 private:
  View1D view_;
  Constant number_{0};
};

// A call's arguments, as a kernel's parameter.
struct Draws {
  explicit Draws(const Sampling::Args& args)
      : logits(View1D::Along(args.logits)),
        row_stride(ByteStride(args.logits, 0)),
        rows(args.logits.size(0)),
        tokens(args.logits.size(1)),
        unit(std::ldexp(1.0f, __builtin_clzll(tokens) - 1)),
        joint(args.filter_apply_order == "joint"),
        seeded(args.seed.tensor().defined()),
        seed_for_each(seeded && args.seed.tensor().numel() != 1),
        top_k(args.top_k.tensor()),
        top_p(args.top_p.tensor()),
        seed(args.seed.tensor()),
        offset(args.offset.tensor()),
        indices(View1D::Along(args.indices)),
        out(View1D::Along(args.out)) {
    if (seeded) return;
    // Unlike a generator's state, this is not the same in a forked child.
    thread_local std::random_device source;
    entropy = uint64_t{source()} << 32 | source();
  }

  INFINI_OPS_INLINE int64_t RowOf(int64_t draw) const {
    return indices.data
               ? LoadAs<int64_t>(indices.From(draw).data, indices.dtype)
               : draw;
  }

  INFINI_OPS_INLINE View1D Logits(int64_t row) const {
    return {logits.data + row * row_stride, logits.stride, logits.dtype};
  }

  // `candidates` start as the row's tokens. They have:
  //   Mass()            The sum of their weights.
  //   Pick(point)       The token that covers a point below the last Mass().
  //   KeepTop(k)        Drops those that k others are likelier than.
  //   KeepAbove(token)  Drops those that are no likelier.
  template <class Candidates>
  INFINI_OPS_INLINE int64_t Draw(Candidates& candidates, int64_t draw,
                                 int64_t row) const {
    const int64_t k = top_k.Of<int64_t>(row);
    const float p = top_p.Of<double>(row);
    const uint64_t key = seeded ? seed.Of<int64_t>(draw) : entropy;
    const uint64_t counter = offset.Of<int64_t>(draw);

    uint64_t whole = 0;
    if (0 < k && k < tokens) {
      if (joint && p < 1) whole = candidates.Mass();
      candidates.KeepTop(k);
    }
    uint64_t mass = candidates.Mass();
    const double limit = static_cast<double>(p) * (whole ? whole : mass);
    for (uint64_t round = 0;; ++round) {
      const uint64_t random =
          Philox(key, counter, round << 32 | (seed_for_each ? 0 : draw));
      const auto token =
          candidates.Pick(static_cast<unsigned __int128>(random) * mass >> 64);
      if (!(p < 1)) return token.index;
      candidates.KeepAbove(token);
      mass = candidates.Mass();
      if (mass == 0 || mass < limit) return token.index;
    }
  }

  View1D logits;
  int64_t row_stride;
  int64_t rows;
  int tokens;
  float unit;  // The likeliest token's weight. A row's sum stays below 2^63.
  bool joint;
  bool seeded;
  bool seed_for_each;
  uint64_t entropy = 0;  // Stands for a seed that is left out.
  Setting top_k;
  Setting top_p;
  Setting seed;
  Setting offset;
  View1D indices;
  View1D out;
};

INFINI_OPS_END_KERNEL
