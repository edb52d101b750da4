// The functors of activations, and the kernels that several of them share.

// No include guard: the CPU backend reads this once per instruction set.
#include <cstdint>
#include <memory>

#include "platforms/portable/elementwise.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

// Returns `factor * sigmoid(x)`.
template <class V>
INFINI_OPS_INLINE V TimesSigmoid(V factor, V x) {
  return Divide(factor, Splat<V>(1) + Exp(Splat<V>(0) - x));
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

// The kernel of an operator whose `input` holds the gates, and then what they
// scale.
template <class Op, class Activation>
class GatedKernel final : public Kernel<Op> {
 public:
  explicit GatedKernel(const typename Op::Args& args)
      : GatedKernel(args.out, WithSize(args.input, args.input.rank() - 1,
                                       args.out.size(-1))) {}

  Status Run(const typename Op::Args& args) const override {
    char* gate = static_cast<char*>(args.input.data());
    return map_({}, {args.out.data(), gate, gate + up_offset_});
  }

 private:
  // Both halves of the input have the geometry of `half`.
  GatedKernel(const Tensor& out, const Tensor& half)
      : up_offset_(half.size(-1) * half.stride(-1) * SizeOf(half.dtype())),
        map_(out.dtype(), {&out, &half, &half}) {}

  int64_t up_offset_;
  Elementwise<Gated<Activation>, 2, Op::kDataTypes> map_;
};

// Runs one of two kernels, as `approximate` says.
template <class Op, class Exact, class Tanh>
class ApproximableKernel final : public Kernel<Op> {
 public:
  explicit ApproximableKernel(const typename Op::Args& args) {
    args.approximate == "tanh" ? chosen_.reset(new Tanh(args))
                               : chosen_.reset(new Exact(args));
  }

  Status Run(const typename Op::Args& args) const override {
    return chosen_->Run(args);
  }

 private:
  std::unique_ptr<const Kernel<Op>> chosen_;
};

INFINI_OPS_END_KERNEL
