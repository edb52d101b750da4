// Scales as numbers, for code that has no backend's half types.

#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_FLOATS_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_FLOATS_H_

#include <cstdint>

#include "platforms/portable/arrays.h"

namespace infini::ops {

INFINI_OPS_HOST_DEVICE float FromFloat16Bits(uint16_t bits) {
  const uint32_t size = bits & 0x7FFF;
  const uint32_t wide = size < 0x400    ? BitCast<uint32_t>(size * 0x1p-24f)
                        : size < 0x7C00 ? (size << 13) + (112 << 23)
                                        : size << 13 | 0x7F800000;
  return BitCast<float>(wide | (bits & 0x8000u) << 16);
}

// 2 to the power `code - 127`. The last code is NaN.
INFINI_OPS_HOST_DEVICE float FromE8M0(uint32_t code) {
  return BitCast<float>(code << 23 | (code == 0 || code == 255) << 22);
}

// Reads a float32 or a half type.
INFINI_OPS_HOST_DEVICE float ReadFloat(const char* address, DataType dtype) {
  if (dtype == DataType::kFloat32) return ReadAt<float>(address);
  const uint32_t half = ReadAt<uint16_t>(address);
  return dtype == DataType::kFloat16 ? FromFloat16Bits(half)
                                     : BitCast<float>(half << 16);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_FLOATS_H_
