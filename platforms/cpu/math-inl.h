// The CPU's side of platforms/portable/kernel.h.

#if defined(INFINI_OPS_PLATFORMS_CPU_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_MATH_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_MATH_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_MATH_INL_H_
#endif

#include <cmath>
#include <limits>
#include <type_traits>

#include "platforms/cpu/vector-inl.h"

#include "hwy/contrib/math/math-inl.h"
#include "platforms/portable/constant.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V Splat(const Constant& constant) {
  return hn::Set(hn::DFromV<V>(), constant.As<hn::TFromV<V>>());
}

template <class V>
HWY_INLINE V Splat(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

using hn::Abs;
using hn::MulAdd;

template <class V>
inline constexpr bool kIsDouble = std::is_same_v<hn::TFromV<V>, double>;

template <class Mask, class V>
HWY_INLINE V Select(Mask condition, V a, V b) {
  return hn::IfThenElse(condition, a, b);
}

template <class Mask>
HWY_INLINE bool AnyNeighbour(Mask condition) {
  return !hn::AllFalse(hn::DFromM<Mask>(), condition);
}

template <class V>
HWY_INLINE V Multiply(V a, V b) {
  return hn::Mul(a, b);
}

template <class V>
HWY_INLINE V Maximum(V a, V b) {
  return hn::Max(a, b);
}

template <class V, class... Higher>
HWY_INLINE V Polynomial(V x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat<V>(lowest);
  } else {
    return MulAdd(Polynomial(x, higher...), x, Splat<V>(lowest));
  }
}

template <class V>
HWY_INLINE V Divide(V a, V b) {
  return a / b;
}

template <class V>
HWY_INLINE V Rsqrt(V x) {
  return Splat<V>(1) / hn::Sqrt(x);
}

template <class V>
HWY_INLINE V DivideByOnePlus(V a, V b) {
  return Divide(a, Splat<V>(1) + b);
}

template <class V>
HWY_INLINE V Exp(V x) {
  // Highway's is undefined far past overflow, and gives zero for NaN.
  const V overflows = Splat<V>(sizeof(hn::TFromV<V>) == 4 ? 89 : 710);
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Exp(hn::DFromV<V>(), hn::Min(x, overflows)));
}

template <class V>
HWY_INLINE V FastExp(V x) {
  return Exp(x);
}

template <class V>
HWY_INLINE V ExpOfTerm(V x) {
  return FastExp(x);
}

#if HWY_ARCH_X86
// Returns exp(x) as 2^n * `rest(x, n)`, with the whole n nearest to x / ln(2).
// That takes half the instructions of Highway's.
template <class Rest>
HWY_INLINE Vector<float> ExpBy(Vector<float> x, Rest rest) {
  using V = Vector<float>;
  // For NaN, x86 takes the second operand.
  x = hn::Max(Splat<V>(-105), hn::Min(Splat<V>(89), x));
  const V rounder = Splat<V>(0x1.8p23);
  const V shifted = MulAdd(x, Splat<V>(1.44269504), rounder);
  const V n = shifted - rounder;
#if HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(rest(x, n), n);
#else
  // 2^n may be no normal float, but each of its two halves is.
  const Tag<int32_t> integers;
  const auto power = [&](auto k) HWY_ATTR {
    return hn::BitCast(Tag<float>(),
                       hn::ShiftLeft<23>(k + hn::Set(integers, 127)));
  };
  const auto k =
      hn::BitCast(integers, shifted) - hn::BitCast(integers, rounder);
  return rest(x, n) * power(hn::ShiftRight<1>(k)) *
         power(k - hn::ShiftRight<1>(k));
#endif
}

HWY_INLINE Vector<float> Exp(Vector<float> value) {
  using V = Vector<float>;
  return ExpBy(value, [](V x, V n) HWY_ATTR {
    // ln(2) comes in two parts, and the first product is exact.
    const V r = MulAdd(n, Splat<V>(2.12194440e-4),
                       MulAdd(n, Splat<V>(-0.693359375), x));
    // A minimax fit of exp(r), with a relative error of 3e-9.
    return Polynomial(r, 1, 1, 0.49999994, 0.166665196, 0.0416683927,
                      0.00836878084, 0.00138144672);
  });
}

// A minimax fit of 2^r up to a half from 0, with a relative error of 9e-8.
HWY_INLINE Vector<float> Exp2NearZero(Vector<float> r) {
  return Polynomial(r, 1, 0.693146978, 0.24022242, 0.0555073375, 0.00967151585,
                    0.0013264736);
}

HWY_INLINE Vector<float> FastExp(Vector<float> value) {
  using V = Vector<float>;
  return ExpBy(value, [](V x, V n) HWY_ATTR {
    return Exp2NearZero(hn::MulSub(x, Splat<V>(1.44269504), n));
  });
}

HWY_INLINE Vector<float> ExpOfTerm(Vector<float> x) {
  using V = Vector<float>;
  const V power = hn::Max(Splat<V>(-127), x * Splat<V>(1.44269504));
  // The sum's last bits are the exponent of 2^n, with its bias.
  const V rounder = Splat<V>(0x1.8p23 + 127), shifted = power + rounder;
  const auto bits = hn::ShiftLeft<23>(hn::BitCast(Tag<int32_t>(), shifted));
  return Exp2NearZero(power - (shifted - rounder)) *
         hn::BitCast(Tag<float>(), bits);
}
#endif  // HWY_ARCH_X86

template <class V, class Function>
HWY_INLINE V EachLane(V a, V b, Function function) {
  const hn::DFromV<V> tag;
  hn::TFromV<V> first[hn::MaxLanes(tag)], second[hn::MaxLanes(tag)];
  hn::StoreU(a, tag, first);
  hn::StoreU(b, tag, second);
  for (size_t i = 0; i < hn::Lanes(tag); ++i)
    first[i] = function(first[i], second[i]);
  return hn::LoadU(tag, first);
}

template <class V>
HWY_INLINE V Pow(V base, V exponent) {
  return EachLane(base, exponent,
                  [](auto a, auto b) { return std::pow(a, b); });
}

template <class V>
HWY_INLINE V Erfc(V x) {
  return EachLane(x, x, [](auto a, auto) { return std::erfc(a); });
}

// The ways to reduce a row.
struct Plus {
  static constexpr double kIdentity = 0;

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return a + b;
  }
  template <class V>
  static HWY_INLINE V OfLanes(V value) {
    return hn::SumOfLanes(hn::DFromV<V>(), value);
  }
};

struct Larger {
  static constexpr double kIdentity = -std::numeric_limits<double>::infinity();

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return Maximum(a, b);
  }
  template <class V>
  static HWY_INLINE V OfLanes(V value) {
    return hn::MaxOfLanes(hn::DFromV<V>(), value);
  }
};

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_MATH_INL_H_
