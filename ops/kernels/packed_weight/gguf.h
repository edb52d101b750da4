#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GGUF_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GGUF_H_

#include <cstdint>

#include "ops/kernels/packed_weight/layout.h"

namespace infini::ops {

// One block of a GGUF type. `d` and `m` are float16, and sizes are in bytes:
//
//   Q4_0  d, low nibbles[16]
//   Q5_0  d, fifth bits[4], low nibbles[16]
//   Q8_0  d, int8 codes[32]
//   Q4_K  d, m, 6-bit scales and minimums[12], low nibbles[128]
//   Q5_K  d, m, 6-bit scales and minimums[12], fifth bits[32], low nibbles[128]
//   Q6_K  low nibbles[128], top two bits[64], int8 scales[16], d
struct GgufBlock {
  static constexpr int BytesOf(const WeightLayout& layout) {
    return layout.row_bytes() - (layout.offset == Offset::kMinimum ? 4 : 0);
  }

  INFINI_OPS_HOST_DEVICE uint8_t CodeAt(int i) const {
    if (layout.bits == 8) return Byte(2 + i) ^ 0x80;
    if (layout.bits == 6) {
      const int half = i / 128, j = i % 128;
      return Bits(64 * half + j % 64, j / 64 * 4, 4) |
             Bits(128 + 32 * half + j % 32, j / 32 * 2, 2) << 4;
    }
    const int extra = layout.bits - 4;
    if (layout.offset == Offset::kMiddle) {
      return Bits(2 + 4 * extra + i % 16, i / 16 * 4, 4) |
             Bits(2 + i / 8, i % 8, extra) << 4;
    }
    return Bits(16 + 32 * extra + i / 64 * 32 + i % 32, i / 32 % 2 * 4, 4) |
           Bits(16 + i % 32, i / 32, extra) << 4;
  }

  INFINI_OPS_HOST_DEVICE GroupFactors FactorsOf(int group) const {
    GroupFactors factors = {};
    factors.tile_scale = Half(layout.bits == 6 ? 208 : 0);
    if (layout.bits == 6) factors.group_scale = Byte(192 + group);
    if (layout.offset != Offset::kMinimum) return factors;
    factors.tile_minimum = Half(2);
    // The last four groups have their top bits in the first four's bytes.
    const auto six_bits = [&](int start, int nibble) {
      return group < 4 ? Bits(start + group, 0, 6)
                       : Bits(8 + group, nibble * 4, 4) |
                             Bits(start + group - 4, 6, 2) << 4;
    };
    factors.group_scale = six_bits(4, 0);
    factors.group_minimum = six_bits(8, 1);
    return factors;
  }

  constexpr uint8_t Byte(int i) const { return data[i * stride]; }
  constexpr uint16_t Half(int i) const { return Byte(i) | Byte(i + 1) << 8; }
  constexpr int Bits(int i, int shift, int count) const {
    return Byte(i) >> shift & ((1 << count) - 1);
  }

  WeightLayout layout;
  const char* data;
  int64_t stride;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_GGUF_H_
