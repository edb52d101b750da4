// The functors of activations.

// No include guard: the CPU backend reads this once per instruction set.
#include "ops/kernels/activation/gate.h"
#include "platforms/portable/functor.h"
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

// Returns `factor * sigmoid(x)`.
template <class V>
INFINI_OPS_INLINE V TimesSigmoid(V factor, V x) {
  return DivideByOnePlus(factor, Exp(Splat<V>(-1) * x));
}

struct SiluFunctor : SlowFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    return TimesSigmoid(x, x);
  }
};

// x * Phi(x). Unlike 1 + erf, both forms keep their digits for a negative x.
struct GeluFunctor : SlowFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    if constexpr (kIsDouble<V>) {
      return Splat<V>(0.5) * x * Erfc(Splat<V>(-0.70710678118654752) * x);
    } else {
      // Phi(-|x|) is exp(-x^2 / 2) * t * P(t), where P is a minimax fit.
      const V t =
          Divide(Splat<V>(1), MulAdd(Splat<V>(0.3), Abs(x), Splat<V>(1)));
      const V p =
          Polynomial(t, 0.119631693, 0.120751153, 0.0997410862, 0.129676177,
                     -0.0566753101, 0.210425116, -0.159973774, 0.036423874);
      const V tail = FastExp(Splat<V>(-0.5) * x * x) * (t * p);
      return x * Select(x < Splat<V>(0), tail, Splat<V>(1) - tail);
    }
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2 * u), with u = sqrt(2 / pi) * (x + 0.044715 *
// x^3).
struct TanhGeluFunctor : SlowFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    constexpr double kSlope = 2 * 0.79788456080286536;
    return TimesSigmoid(
        x, x * MulAdd(Splat<V>(kSlope * 0.044715), x * x, Splat<V>(kSlope)));
  }
};

template <class Activation>
struct Gated : SlowFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V gate, V up) const {
    return Activation()(gate) * up;
  }
};

// gpt-oss's SwiGLU, whose clamps keep NaN.
struct SwigluOaiFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V gate, V up) const {
    const V most = Splat<V>(limit), least = Splat<V>(-limit);
    gate = Select(gate > most, most, gate);
    up = Select(up > most, most, Select(up < least, least, up));
    return TimesSigmoid(gate, Splat<V>(alpha) * gate) * (up + Splat<V>(1));
  }

  float alpha, limit;
};

// Returns `visit(functor)`. Around a loop, it branches on the gate's kind only
// once, so that the activations overlap.
template <class Visit>
INFINI_OPS_INLINE auto VisitGate(const Gate& how, Visit visit) {
  if (how.kind == Gate::kSilu) return visit(Gated<SiluFunctor>());
  if (how.kind == Gate::kGelu) return visit(Gated<GeluFunctor>());
  if (how.kind == Gate::kTanhGelu) return visit(Gated<TanhGeluFunctor>());
  return visit(SwigluOaiFunctor{how.alpha, how.limit});
}

template <class V>
INFINI_OPS_INLINE V ApplyGate(const Gate& how, V gate, V up) {
  return VisitGate(how, [=](auto gated) __attribute__((always_inline)) {
    return gated(gate, up);
  });
}

INFINI_OPS_END_KERNEL
