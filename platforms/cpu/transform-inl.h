// The inner loop of the CPU launchers: a function over contiguous arrays.

#if defined(INFINI_OPS_PLATFORMS_CPU_TRANSFORM_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_TRANSFORM_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_TRANSFORM_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_TRANSFORM_INL_H_
#endif

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "platforms/cpu/cache.h"
#include "platforms/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {
namespace internal {

template <class V>
HWY_INLINE void StoreBits(V value, void* to, Stores stores) {
  const hn::RebindToUnsigned<hn::DFromV<V>> tag;
  auto* lanes = static_cast<hn::TFromD<decltype(tag)>*>(to);
  stores == Stores::kStreamed ? hn::Stream(hn::BitCast(tag, value), tag, lanes)
                              : hn::StoreU(hn::BitCast(tag, value), tag, lanes);
}

// Asks for the lines that a loop over pairs of vectors reaches next. The
// processor's own prefetcher leaves them in the second-level cache.
template <size_t kElements, class T>
HWY_INLINE void PrefetchAhead(const T* array) {
  constexpr size_t kDistance = 256;
  for (size_t byte = 0; byte < kElements * sizeof(T); byte += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(array) + kDistance + byte);
  }
}

// A bfloat16 is the upper half of a float32. So a vector of them is two vectors
// of floats, the even and the odd elements, with no shuffle in or out.
template <class Function, class... Words>
HWY_INLINE Vector<uint16_t> MapBFloat16(const Function& function, Words... in) {
  const Tag<float> floats;
  const Tag<uint32_t> words;
  const Tag<uint16_t> halves;
  const auto even = hn::BitCast(
      words, function(hn::BitCast(floats, hn::ShiftLeft<16>(in))...));
  const auto odd = hn::BitCast(
      words, function(hn::BitCast(floats, in & hn::Set(words, 0xFFFF0000))...));
  const auto upper = hn::OddEven(hn::BitCast(halves, odd),
                                 hn::BitCast(halves, hn::ShiftRight<16>(even)));
  const auto lower = hn::OddEven(hn::BitCast(halves, hn::ShiftLeft<16>(odd)),
                                 hn::BitCast(halves, even));
  // To nearest even. NaN stays as it is, since a carry could make it zero.
  const auto one = hn::Set(halves, 1);
  const auto past_half = hn::OrAnd(lower, upper, one) > hn::Set(halves, 0x8000);
  const auto finite =
      (upper & hn::Set(halves, 0x7FFF)) < hn::Set(halves, 0x7F80);
  return hn::MaskedAddOr(upper, hn::And(past_half, finite), upper, one);
}

// Maps two vectors' worth of elements.
template <class T, class Function, class... Inputs>
HWY_INLINE void MapPair(const Function& function, Stores stores, T* out,
                        const Inputs*... in) {
  if constexpr (std::is_same_v<T, hwy::bfloat16_t> &&
                (std::is_same_v<T, Inputs> && ...)) {
    StoreBits(
        MapBFloat16(function, Load(reinterpret_cast<const uint32_t*>(in))...),
        out, stores);
  } else {
    const Vector<T> first = function(Load(in)...);
    const Vector<T> second = function(Load(in + kLanes<T>)...);
    if constexpr (hwy::IsSpecialFloat<T>()) {
      const hn::ScalableTag<T> both;
      StoreBits(hn::Combine(both, Narrow<T>(second), Narrow<T>(first)), out,
                stores);
    } else {
      StoreBits(first, out, stores);
      StoreBits(second, out + kLanes<T>, stores);
    }
  }
}

}  // namespace internal

// Stores `count` results of `function`, which takes a vector of each input and
// must treat all lanes alike.
template <class T, class Function, class... Inputs>
HWY_INLINE void Transform(const Function& function, size_t count, Stores stores,
                          T* out, const Inputs*... in) {
  // Streamed stores need whole cache lines.
  const size_t misalignment = -reinterpret_cast<uintptr_t>(out) % 64;
  if (misalignment % sizeof(T) != 0) stores = Stores::kCached;
  const size_t head =
      stores == Stores::kStreamed ? misalignment / sizeof(T) : 0;
  for (size_t i = 0; i < count;) {
    if (i >= head) {
      for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
        (internal::PrefetchAhead<2 * kLanes<T>>(in + i), ...);
        if (stores == Stores::kCached)
          internal::PrefetchAhead<2 * kLanes<T>>(out + i);
        internal::MapPair(function, stores, out + i, (in + i)...);
      }
      if (i == count) break;
    }
    const size_t rest =
        std::min({kLanes<T>, count - i, i < head ? head - i : kLanes<T>});
    Store(function(Load(in + i, rest)...), out + i, rest);
    i += rest;
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_TRANSFORM_INL_H_
