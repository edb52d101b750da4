// SIMD vectors for kernels: loads that widen, and stores that round.

#if defined(INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/simd.h"

#include "hwy/highway.h"
#include "platforms/cpu/convert.h"
#include "platforms/portable/dispatch.h"

// A kernel's code stands between these two. The pragmas come last, since GCC 14
// drops what follows them in a macro.
#define INFINI_OPS_BEGIN_KERNEL               \
  namespace infini::ops::cpu::HWY_NAMESPACE { \
  namespace {                                 \
  HWY_BEFORE_NAMESPACE();
#define INFINI_OPS_END_KERNEL \
  }                           \
  }                           \
  HWY_AFTER_NAMESPACE();
#define INFINI_OPS_INLINE HWY_INLINE

// For a lambda that touches vectors, which would otherwise leave their
// registers.
#define INFINI_OPS_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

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

// Highway reaches into a half type's struct, which needs an aligned address.
template <class T>
using Stored = std::conditional_t<hwy::IsSpecialFloat<T>(), uint16_t, T>;

// Loads `count` elements from any address. The other lanes are zero.
template <class T>
HWY_INLINE Vector<T> Load(const T* from, size_t count = kLanes<T>) {
  const hn::Rebind<Stored<T>, Tag<T>> stored;
  const auto* at = reinterpret_cast<const Stored<T>*>(from);
  return Widen<T>(
      hn::BitCast(hn::Rebind<T, Tag<T>>(), count == kLanes<T>
                                               ? hn::LoadU(stored, at)
                                               : hn::LoadN(stored, at, count)));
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
  const hn::Rebind<Stored<T>, Tag<T>> stored;
  const auto narrow = hn::BitCast(stored, Narrow<T>(value));
  auto* at = reinterpret_cast<Stored<T>*>(to);
  count == kLanes<T> ? hn::StoreU(narrow, stored, at)
                     : hn::StoreN(narrow, stored, at, count);
}

// Calls `step(offset, count)` for each vector of a line.
template <int64_t kPerVector, class Step>
HWY_INLINE void ForEachVector(int64_t length, Step step) {
  int64_t offset = 0;
  for (; offset + kPerVector <= length; offset += kPerVector)
    step(offset, kPerVector);
  if (offset < length) step(offset, length - offset);
}

// Returns up to a block of `view` as an array: where it lies, or in `buffer`.
template <DataType kWanted>
HWY_INLINE const Element<kWanted>* AsArray(View1D view, size_t count,
                                           Buffer& buffer) {
  if (view.IsArrayOf(kWanted))
    return reinterpret_cast<const Element<kWanted>*>(view.data);
  // A copy, or `view` would go through memory above too, and stall there.
  Convert({view.data, view.stride, view.dtype}, buffer.As(kWanted), count);
  return reinterpret_cast<const Element<kWanted>*>(buffer.bytes);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_VECTOR_INL_H_
