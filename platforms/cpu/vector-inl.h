// SIMD vectors for kernels: loads that widen, stores that round, and the
// functions that formulas call.

#if defined(INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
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
#define INFINI_OPS_BEGIN_KERNEL \
  HWY_BEFORE_NAMESPACE();       \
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
using Tag = hn::ScalableTag<std::conditional_t<hwy::IsSpecialFloat<T>(), float, T>>;

template <class T>
using Vector = hn::Vec<Tag<T>>;

template <class T>
inline constexpr size_t kLanes = hn::MaxLanes(Tag<T>());

// Loads `count` elements from any address. The other lanes are zero.
template <class T>
HWY_INLINE Vector<T> Load(const T* from, size_t count = kLanes<T>) {
  const hn::Rebind<T, Tag<T>> stored;
  const auto raw = count == kLanes<T> ? hn::LoadU(stored, from) : hn::LoadN(stored, from, count);
  if constexpr (hwy::IsSpecialFloat<T>()) {
    return hn::PromoteTo(Tag<T>(), raw);
  } else {
    return raw;
  }
}

// Stores `count` elements at any address, rounded to nearest even.
template <class T>
HWY_INLINE void Store(Vector<T> value, T* to, size_t count = kLanes<T>) {
  const hn::Rebind<T, Tag<T>> stored;
  hn::Vec<decltype(stored)> raw;
  if constexpr (hwy::IsSpecialFloat<T>()) {
    raw = hn::DemoteTo(stored, value);
  } else {
    raw = value;
  }
  count == kLanes<T> ? hn::StoreU(raw, stored, to) : hn::StoreN(raw, stored, to, count);
}

// Stores `count` results of `function`, one vector of each input at a time.
template <class T, class Function, class... Inputs>
HWY_INLINE void Transform(const Function& function, size_t count, T* out, const Inputs*... in) {
  size_t i = 0;
  for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
    const Vector<T> first = function(Load(in + i)...);
    const Vector<T> second = function(Load(in + i + kLanes<T>)...);
    Store(first, out + i);
    Store(second, out + i + kLanes<T>);
  }
  for (; i < count; i += kLanes<T>) {
    const size_t rest = HWY_MIN(count - i, kLanes<T>);
    Store(function(Load(in + i, rest)...), out + i, rest);
  }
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
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(hn::DFromV<V>(), hn::Min(x, overflows)));
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
