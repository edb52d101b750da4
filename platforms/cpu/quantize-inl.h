// From vectors of floats to quantized values of one byte.

#if defined(INFINI_OPS_PLATFORMS_CPU_QUANTIZE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_QUANTIZE_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_QUANTIZE_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_QUANTIZE_INL_H_
#endif

#include <cstdint>

#include "platforms/cpu/vector-inl.h"
#include "platforms/portable/float8.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// Ties round to even, results saturate, and NaN becomes 0.
HWY_INLINE void StoreInt8(Vector<float> value, void* to, size_t lanes) {
  const Tag<float> floats;
  const hn::Rebind<int8_t, Tag<float>> bytes;
  const auto clamped = hn::IfThenZeroElse(
      hn::IsNaN(value),
      hn::Clamp(value, hn::Set(floats, -128), hn::Set(floats, 127)));
  hn::StoreN(hn::DemoteTo(bytes, hn::NearestInt(clamped)), bytes,
             static_cast<int8_t*>(to), lanes);
}

// The steps of Float8Format::Encode.
HWY_INLINE void StoreFloat8(Vector<float> value, Float8Format format, void* to,
                            size_t lanes) {
  const Tag<float> floats;
  const Tag<int32_t> words;
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  const auto least_normal = hn::Set(words, format.least_normal);
  const auto sign =
      hn::ShiftRight<24>(hn::BitCast(words, value)) & hn::Set(words, 0x80);
  const auto size = hn::Min(hn::Abs(value), hn::Set(floats, format.limit));
  const auto power = hn::Max(
      hn::BitCast(words, size) & hn::Set(words, 0x7F800000), least_normal);
  const auto rounder = power + hn::Set(words, format.dropped_bits() << 23);
  const auto steps =
      hn::BitCast(words, size + hn::BitCast(floats, rounder)) - rounder;
  const auto code = hn::IfThenElse(
      hn::RebindMask(words, hn::IsNaN(value)), hn::Set(words, 0x7F),
      steps + hn::ShiftRightSame(power - least_normal, format.dropped_bits()));
  hn::StoreN(hn::DemoteTo(bytes, sign | code), bytes, static_cast<uint8_t*>(to),
             lanes);
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_QUANTIZE_INL_H_
