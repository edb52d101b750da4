#ifndef INFINI_OPS_PLATFORMS_PORTABLE_FLOAT8_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_FLOAT8_H_

#include <cmath>
#include <cstdint>

#include "infini/ops/runtime/data_type.h"
#include "platforms/portable/cast.h"

namespace infini::ops {

struct Float8Format {
  // As in PyTorch, e5m2 overflows to infinity. e4m3 has none, and saturates.
  static constexpr Float8Format Of(DataType dtype) {
    return dtype == DataType::kFloat8E4M3 ? Saturating(dtype)
                                          : Float8Format{2, 113u << 23, 65536};
  }

  static constexpr Float8Format Saturating(DataType dtype) {
    return dtype == DataType::kFloat8E4M3 ? Float8Format{3, 121u << 23, 448}
                                          : Float8Format{2, 113u << 23, 57344};
  }

  // Rounds to nearest even, by adding a number whose last bit is one step.
  INFINI_OPS_HOST_DEVICE uint8_t Encode(float value) const {
    const uint32_t sign = BitCast<uint32_t>(value) >> 24 & 0x80;
    const float size = fminf(fabsf(value), limit);
    const uint32_t own_power = BitCast<uint32_t>(size) & 0x7F800000;
    const uint32_t power = own_power > least_normal ? own_power : least_normal;
    const uint32_t rounder = power + (dropped_bits() << 23);
    const uint32_t steps =
        BitCast<uint32_t>(size + BitCast<float>(rounder)) - rounder;
    return sign | (value != value
                       ? 0x7F
                       : steps + ((power - least_normal) >> dropped_bits()));
  }

  INFINI_OPS_HOST_DEVICE float Decode(uint8_t code) const {
    const uint32_t size = code & 0x7F;
    const uint32_t normal = (size << dropped_bits()) + least_normal - (1 << 23);
    const float step = BitCast<float>(least_normal - (mantissa_bits << 23));
    uint32_t bits =
        size >> mantissa_bits ? normal : BitCast<uint32_t>(size * step);
    if (size >= (mantissa_bits == 2 ? 0x7Cu : 0x7Fu))
      bits = size == 0x7C ? 0x7F800000 : 0x7FC00000;
    return BitCast<float>(bits | (code & 0x80u) << 24);
  }

  constexpr uint32_t dropped_bits() const { return 23 - mantissa_bits; }

  uint32_t mantissa_bits;
  uint32_t least_normal;  // As the bits of a float32.
  float limit;            // What larger sizes become.
};

template <DataType kDtype>
struct Float8 {
  Float8() = default;
  INFINI_OPS_HOST_DEVICE explicit Float8(float value)
      : code(Float8Format::Of(kDtype).Encode(value)) {}
  INFINI_OPS_HOST_DEVICE explicit operator float() const {
    return Float8Format::Of(kDtype).Decode(code);
  }

  uint8_t code;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_FLOAT8_H_
