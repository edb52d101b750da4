// From float8 to the types that dot products read, all of which hold it
// exactly.

#if defined(INFINI_OPS_PLATFORMS_CPU_FLOAT8_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_FLOAT8_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_FLOAT8_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_FLOAT8_INL_H_
#endif

#include <cstdint>

#include "platforms/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// Both kinds of float8 are a float16 with fewer bits.
template <class Bytes>
HWY_INLINE Vector<float> FromFloat8(Bytes codes, DataType dtype) {
  const hn::Rebind<int16_t, Tag<float>> words;
  const hn::Rebind<hwy::float16_t, Tag<float>> halves;
  const auto bits = hn::ShiftLeft<8>(hn::PromoteTo(words, codes));
  if (dtype == DataType::kFloat8E5M2)
    return Widen<hwy::float16_t>(hn::BitCast(halves, bits));
  // The exponent gains a top bit, which only NaN's carry sets.
  const auto top = hn::Set(words, 0x4000);
  const auto rest = hn::AndNot(top, hn::ShiftRight<1>(bits));
  const auto half = hn::OrAnd(rest, rest + hn::Set(words, 0x80), top);
  return Widen<hwy::float16_t>(hn::BitCast(halves, half)) *
         hn::Set(Tag<float>(), 256);
}

HWY_INLINE Vector<float> LoadFloat8(const uint8_t* from, DataType dtype,
                                    size_t count) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  return FromFloat8(count == kLanes<float> ? hn::LoadU(bytes, from)
                                           : hn::LoadN(bytes, from, count),
                    dtype);
}

// Stores `count` float8 values, each times `scale`.
HWY_INLINE void WidenFloat8(const uint8_t* from, DataType dtype, int64_t count,
                            float scale, float* to) {
  ForEachVector<kLanes<float>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        Store(LoadFloat8(from + i, dtype, lanes) * hn::Set(Tag<float>(), scale),
              to + i, lanes);
      });
}

HWY_INLINE void WidenFloat8(const uint8_t* from, DataType dtype, int64_t count,
                            hwy::bfloat16_t* to) {
  const hn::Rebind<uint16_t, Tag<float>> halves;
  ForEachVector<kLanes<float>>(
      count, [&](int64_t i, int64_t lanes) INFINI_OPS_INLINE_LAMBDA {
        const auto bits =
            hn::BitCast(Tag<uint32_t>(), LoadFloat8(from + i, dtype, lanes));
        hn::StoreN(hn::TruncateTo(halves, hn::ShiftRight<16>(bits)), halves,
                   reinterpret_cast<uint16_t*>(to + i), lanes);
      });
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_FLOAT8_INL_H_
