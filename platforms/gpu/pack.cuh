// Elements that a thread moves together.

#ifndef INFINI_OPS_PLATFORMS_GPU_PACK_CUH_
#define INFINI_OPS_PLATFORMS_GPU_PACK_CUH_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <type_traits>

#include "platforms/gpu/launch.cuh"
#include "platforms/portable/cast.h"
#include "platforms/portable/view1d.h"

namespace infini::ops::gpu {

// The widest access that a thread can make.
inline constexpr int kPackBytes = 16;

template <class T>
inline constexpr int kPackSize = kPackBytes / sizeof(T);

template <int kBytes>
using WordOf =
    std::tuple_element_t<(kBytes > 1) + (kBytes > 2) + (kBytes > 4) +
                             (kBytes > 8),
                         std::tuple<uint8_t, uint16_t, uint32_t, uint2, uint4>>;

// Some elements, a power of two. Load and Store move up to 16 bytes at a time,
// and need an address that is a multiple of that.
template <class T, int kSize = kPackSize<T>>
class Pack {
 public:
  static INFINI_OPS_INLINE Pack Load(const void* from) {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      pack.words_[i] = static_cast<const Word*>(from)[i];
    return pack;
  }

  // Returns the pack whose element k is `element(k)`.
  template <class Function>
  static INFINI_OPS_INLINE Pack From(Function element) {
    T elements[kSize];
#pragma unroll
    for (int k = 0; k < kSize; ++k) elements[k] = element(k);
    Pack pack;
    memcpy(static_cast<void*>(pack.words_), elements, sizeof(elements));
    return pack;
  }

  static INFINI_OPS_INLINE Pack Filled(T value) {
    return From([=](int) { return value; });
  }

  INFINI_OPS_INLINE void Store(void* to) const {
#pragma unroll
    for (int i = 0; i < kWords; ++i) static_cast<Word*>(to)[i] = words_[i];
  }

  // Returns a copy that is unpacked here and no earlier. Left alone, the
  // compiler unpacks right after the load, which stalls the next load and
  // doubles the registers that half types take.
  INFINI_OPS_INLINE Pack Now() const {
    Pack pack = *this;
    if constexpr (sizeof(T) < 4 && kBytes >= 4) {
      unsigned registers[kBytes / 4];
      memcpy(registers, words_, kBytes);
#pragma unroll
      for (unsigned& bits : registers) bits = vendor::Opaque(bits);
      memcpy(pack.words_, registers, kBytes);
    }
    return pack;
  }

  INFINI_OPS_INLINE T operator[](int k) const {
    T elements[kSize];
    memcpy(static_cast<void*>(elements), words_, sizeof(elements));
    return elements[k];
  }

  // Converts as CastTo does, but widens any bfloat16 in one instruction.
  template <class V>
  INFINI_OPS_INLINE V As(int k) const {
    if constexpr (std::is_same_v<T, vendor::BFloat16> &&
                  std::is_same_v<V, float> && kSize > 1) {
      const uint32_t pair = BitCast<Pack<uint32_t, kSize / 2>>(*this)[k / 2];
      return BitCast<float>(k % 2 ? pair & 0xFFFF0000 : pair << 16);
    } else {
      return CastTo<V>((*this)[k]);
    }
  }

 private:
  static constexpr int kBytes = kSize * sizeof(T);
  // An array of `T` would take a register for each element, however small.
  using Word = std::conditional_t<(kSize == 1 && kBytes < kPackBytes), T,
                                  WordOf<std::min(kBytes, kPackBytes)>>;
  static constexpr int kWords = kBytes / sizeof(Word);

  Word words_[kWords];
};

template <class T, int kSize>
INFINI_OPS_INLINE void Transpose(Pack<T, kSize> (&square)[kSize]) {
  Pack<T, kSize> columns[kSize];
#pragma unroll
  for (int c = 0; c < kSize; ++c) columns[c] = square[c].Now();
#pragma unroll
  for (int r = 0; r < kSize; ++r) {
    square[r] = Pack<T, kSize>::From([&](int c) { return columns[c][r]; });
  }
}

// Makes the first of two consecutive packs their even elements, and the second
// their odd ones.
template <class T, int kSize>
INFINI_OPS_INLINE void Deinterleave(Pack<T, kSize>& first,
                                    Pack<T, kSize>& second) {
  const auto every_other = [low = first, high = second](int start) {
    return Pack<T, kSize>::From([&](int k) {
      const int index = 2 * k + start;
      return (index < kSize ? low : high)[index % kSize];
    });
  };
  first = every_other(0);
  second = every_other(1);
}

// Whether `view`, which has `count` elements, starts with a pack.
template <class T, int kSize>
INFINI_OPS_INLINE bool StartsWithPack(View1D view, int64_t count) {
  constexpr int kAlignment = std::min<int>(kSize * sizeof(T), +kPackBytes);
  return view.stride == sizeof(T) &&
         reinterpret_cast<uintptr_t>(view.data) % kAlignment == 0 &&
         count >= kSize;
}

// These four take any layout. Elements past `count` are zero, and not stored.
// The first two make an access for each element.
template <class T, int kSize = kPackSize<T>>
INFINI_OPS_INLINE Pack<T, kSize> LoadEach(View1D view, int64_t count) {
  return Pack<T, kSize>::From([&](int k) {
    return k < count ? *reinterpret_cast<const T*>(view.From(k).data) : T{};
  });
}

template <class T, int kSize>
INFINI_OPS_INLINE void StoreEach(const Pack<T, kSize>& pack, View1D view,
                                 int64_t count) {
#pragma unroll
  for (int k = 0; k < kSize; ++k) {
    if (k < count) *reinterpret_cast<T*>(view.From(k).data) = pack[k];
  }
}

template <class T, int kSize = kPackSize<T>>
INFINI_OPS_INLINE Pack<T, kSize> LoadFirst(View1D view, int64_t count) {
  if (StartsWithPack<T, kSize>(view, count))
    return Pack<T, kSize>::Load(view.data);
  return LoadEach<T, kSize>(view, count);
}

template <class T, int kSize>
INFINI_OPS_INLINE void StoreFirst(const Pack<T, kSize>& pack, View1D view,
                                  int64_t count = kSize) {
  if (StartsWithPack<T, kSize>(view, count)) return pack.Store(view.data);
  StoreEach(pack, view, count);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_PACK_CUH_
