// SIMD vectors for kernels: loads that widen, stores that round, and the
// functions that formulas call.

#if defined(INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#endif

#include <cstddef>
#include <type_traits>

#include "platforms/cpu/simd.h"

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "platforms/portable/constant.h"
#include "platforms/portable/dispatch.h"

// A kernel's code stands between these two.
#define INFINI_OPS_BEGIN_KERNEL               \
  HWY_BEFORE_NAMESPACE();                     \
  namespace infini::ops::cpu::HWY_NAMESPACE { \
  namespace {
#define INFINI_OPS_END_KERNEL \
  }                           \
  }                           \
  HWY_AFTER_NAMESPACE();
#define INFINI_OPS_INLINE HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <DataType kDtype>
using Element = ElementType<kDtype, hwy::float16_t, hwy::bfloat16_t>;

// Describes the vectors that elements of type `T` are computed in.
template <class T>
using Tag =
    hn::ScalableTag<std::conditional_t<hwy::IsSpecialFloat<T>(), float, T>>;

template <class T>
using Vector = hn::Vec<Tag<T>>;

template <class T>
inline constexpr size_t kLanes = hn::MaxLanes(Tag<T>());

template <class T, class Raw>
HWY_INLINE Vector<T> Widen(Raw raw) {
  if constexpr (!hwy::IsSpecialFloat<T>()) {
    return raw;
  } else if constexpr (std::is_same_v<T, hwy::float16_t> &&
                       HWY_TARGET > HWY_AVX2 && HWY_ARCH_X86) {
    // Without F16C, Highway reads infinity and NaN as numbers from 2^16 up.
    const Tag<T> tag;
    const Vector<T> value = hn::PromoteTo(tag, raw);
    return value | hn::IfThenElseZero(hn::Abs(value) >= hn::Set(tag, 0x1p16f),
                                      hn::Inf(tag));
  } else {
    return hn::PromoteTo(Tag<T>(), raw);
  }
}

// Loads `count` elements from any address. The other lanes are zero.
template <class T>
HWY_INLINE Vector<T> Load(const T* from, size_t count = kLanes<T>) {
  const hn::Rebind<T, Tag<T>> stored;
  return Widen<T>(count == kLanes<T> ? hn::LoadU(stored, from)
                                     : hn::LoadN(stored, from, count));
}

// Rounds to nearest even. AVX-512's own bfloat16 instruction would flush
// subnormals, but no target that has it is enabled.
template <class T>
HWY_INLINE auto Narrow(Vector<T> value) {
  if constexpr (hwy::IsSpecialFloat<T>()) {
    return hn::DemoteTo(hn::Rebind<T, Tag<T>>(), value);
  } else {
    return value;
  }
}

// Stores the first `count` lanes at any address.
template <class T>
HWY_INLINE void Store(Vector<T> value, T* to, size_t count) {
  hn::StoreN(Narrow<T>(value), hn::Rebind<T, Tag<T>>(), to, count);
}

template <class V>
HWY_INLINE V Splat(const Constant& constant) {
  return hn::Set(hn::DFromV<V>(), constant.As<hn::TFromV<V>>());
}

template <class V>
HWY_INLINE V Splat(int value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

using hn::MulAdd;

template <class V>
HWY_INLINE V Divide(V a, V b) {
  return a / b;
}

template <class V>
HWY_INLINE V Rsqrt(V x) {
  return Splat<V>(1) / hn::Sqrt(x);
}

template <class V>
HWY_INLINE V Exp(V x) {
  // Highway's is undefined far past overflow, and gives zero for NaN.
  const V overflows = Splat<V>(sizeof(hn::TFromV<V>) == 4 ? 89 : 710);
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Exp(hn::DFromV<V>(), hn::Min(x, overflows)));
}

#if HWY_ARCH_X86
// Takes half the instructions: exp(x) = 2^n * exp(r), where |r| <= ln(2) / 2.
HWY_INLINE Vector<float> Exp(Vector<float> x) {
  const Tag<float> tag;
  const auto splat = [&](float value) HWY_ATTR { return hn::Set(tag, value); };
  // For NaN, x86 takes the second operand.
  x = hn::Max(splat(-105), hn::Min(splat(89), x));
  const auto rounder = splat(0x1.8p23f);
  const auto shifted = MulAdd(x, splat(1.44269504f), rounder);
  const auto n = shifted - rounder;
  // ln(2) comes in two parts, and the first product is exact.
  const auto r =
      MulAdd(n, splat(2.12194440e-4f), MulAdd(n, splat(-0.693359375f), x));
  // A minimax fit, with a relative error of 3e-9.
  auto y = MulAdd(splat(0.00138144672f), r, splat(0.00836878084f));
  y = MulAdd(y, r, splat(0.0416683927f));
  y = MulAdd(y, r, splat(0.166665196f));
  y = MulAdd(y, r, splat(0.49999994f));
  y = MulAdd(MulAdd(y, r, splat(1)), r, splat(1));
#if HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(y, n);
#else
  // 2^n may be no normal float, but each of its two halves is.
  const Tag<int32_t> integers;
  const auto power = [&](auto k) HWY_ATTR {
    return hn::BitCast(tag, hn::ShiftLeft<23>(k + hn::Set(integers, 127)));
  };
  const auto k =
      hn::BitCast(integers, shifted) - hn::BitCast(integers, rounder);
  return y * power(hn::ShiftRight<1>(k)) * power(k - hn::ShiftRight<1>(k));
#endif
}
#endif  // HWY_ARCH_X86

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
