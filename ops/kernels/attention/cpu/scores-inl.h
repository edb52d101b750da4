// From dot products to the weights of a running softmax, whichever way the
// vectors run.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#endif

#include <cstdint>
#include <limits>

#include "ops/kernels/attention/cpu/schedule.h"
#include "platforms/cpu/dot-inl.h"
#include "platforms/cpu/math-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Keys are taken in blocks of whole tiles and whole vectors, whose scores fit
// the L1 cache.
constexpr int64_t kBlockKeys = 96;

// As a bias, it hides its key, whatever that holds.
template <class Sum>
constexpr Sum kHidden = -std::numeric_limits<Sum>::infinity();

// Turns `count` dot products into scores, in whole vectors.
template <class Sum>
HWY_NOINLINE void Score(const Attention& attention, const AttentionTask& task,
                        const Sum* biases, int64_t count, Sum* scores) {
  using V = Vector<Sum>;
  const Tag<Sum> tag;
  const bool is_capped = attention.softcap > 0;
  const V scale = Splat<V>(task.scale / (is_capped ? attention.softcap : 1));
  const V cap = Splat<V>(attention.softcap);
  for (int64_t i = 0; i < count; i += kLanes<Sum>) {
    V score = hn::Load(tag, scores + i) * scale;
    if (is_capped)
      score = Select(hn::IsNaN(score), score, cap * hn::Tanh(tag, score));
    if (biases) {
      const V bias = hn::Load(tag, biases + i);
      score = Select(bias == Splat<V>(kHidden<Sum>), bias, score + bias);
    }
    hn::Store(score, tag, scores + i);
  }
}

// What the scores are measured from: their maximum, once there is one.
template <class V>
HWY_INLINE V Baseline(V maximum) {
  return hn::IfThenZeroElse(maximum == Splat<V>(kHidden<double>), maximum);
}

// Below this, exp would be subnormal, which some processors multiply a hundred
// times slower.
template <class V>
constexpr double kLeastExponent = kIsDouble<V> ? -708 : -87;

// Returns exp(score - baseline), or 0 below kLeastExponent.
template <class V>
HWY_INLINE V Weight(V score, V baseline) {
  const V x = score - baseline;
  const auto is_tiny = x < Splat<V>(kLeastExponent<V>);
  return hn::IfThenZeroElse(is_tiny, FastExp(hn::IfThenZeroElse(is_tiny, x)));
}

#if HWY_TARGET == HWY_AVX3
// FastExp's steps without its clamps, which a masked scaling makes needless.
HWY_INLINE Vector<float> Weight(Vector<float> score, Vector<float> baseline) {
  using V = Vector<float>;
  const V x = score - baseline, log2e = Splat<V>(1.44269504);
  const V n = MulAdd(x, log2e, Splat<V>(0x1.8p23)) - Splat<V>(0x1.8p23);
  const V rest = Polynomial(hn::MulSub(x, log2e, n), 1, 0.693146978, 0.24022242,
                            0.0555073375, 0.00967151585, 0.0013264736);
  const __mmask16 counts =
      _mm512_cmp_ps_mask(x.raw, Splat<V>(kLeastExponent<V>).raw, _CMP_NLT_UQ);
  return V{_mm512_maskz_scalef_ps(counts, rest.raw, n.raw)};
}
#endif

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
