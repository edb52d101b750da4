// Conversions that give the same result on every backend.

#ifndef INFINI_OPS_PLATFORMS_PORTABLE_CAST_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_CAST_H_

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#ifdef INFINI_OPS_GPU_ADAPTER
#include INFINI_OPS_GPU_ADAPTER
#define INFINI_OPS_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define INFINI_OPS_HOST_DEVICE [[gnu::always_inline]] inline
#endif

namespace infini::ops {

template <class To, class From>
INFINI_OPS_HOST_DEVICE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(to));
  return to;
}

// Converts as PyTorch does on x86. Types that are no C++ numbers go by way of
// float32. A float becomes an integer by dropping its fraction, and wraps; one
// that is too large for that, or NaN, counts as the lowest int32 or int64.
template <class To, class From>
INFINI_OPS_HOST_DEVICE To CastTo(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (!std::is_arithmetic_v<From>) {
    return CastTo<To>(static_cast<float>(value));
  } else if constexpr (!std::is_arithmetic_v<To>) {
    return static_cast<To>(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> &&
                       std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (value >= From{0x1p63} && value < From{0x1p64})
        return static_cast<To>(value);
    }
    using Wide = std::conditional_t<std::is_signed_v<To> && sizeof(To) <= 4,
                                    int32_t, int64_t>;
    constexpr From kLowest = std::numeric_limits<Wide>::min();
    return static_cast<To>(
        static_cast<Wide>(std::abs(value) < -kLowest ? value : kLowest));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_CAST_H_
