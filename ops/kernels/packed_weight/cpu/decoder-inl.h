// From a tile's bytes to SIMD vectors, whose lanes are some of its rows.

// No include guard: it is read once per instruction set.

#include <cstdint>

#include "ops/kernels/packed_weight/packed_weight.h"
#include "platforms/cpu/float8-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <int kIndex>
class TileDecoder {
 public:
  static constexpr WeightLayout kLayout = layouts::kAll[kIndex];
  static constexpr bool kHasIntegers =
      kLayout.codes == Codes::kInteger || kLayout.codes == Codes::kE2M1;

  using Floats = Vector<float>;
  using Ints = Vector<int32_t>;

  TileDecoder(const char* tile, int first_row) : tile_(tile), row_(first_row) {}

  // Columns `2 * pair` and the next of a chunk, in the halves of each lane.
  // With kHasIntegers, a weight is `(half - Zeros()) * Scales() - Minimums()`.
  HWY_INLINE Ints Pairs(int chunk, int pair) const {
    const int step = pair / 4, lane = pair % 4;
    const auto bits = [&](int word, int shift,
                          int mask) INFINI_OPS_INLINE_LAMBDA {
      const auto words = Field<uint32_t>(4 * (chunk * kLayout.bits + word));
      return hn::BitCast(kInts, hn::ShiftRightSame(words, shift)) &
             BothHalves(mask);
    };
    if (kLayout.bits == 8) return bits(step / 2 * 4 + lane, step % 2 * 8, 255);
    Ints pairs = bits(lane, 4 * step, 15);
    for (int bit = 4; bit < kLayout.bits; ++bit) {
      const auto words = Field<uint32_t>(4 * (chunk * kLayout.bits + bit));
      const int shift = 4 * lane + step - bit;
      const auto moved = shift < 0 ? hn::ShiftLeftSame(words, -shift)
                                   : hn::ShiftRightSame(words, shift);
      pairs = hn::OrAnd(pairs, hn::BitCast(kInts, moved), BothHalves(1 << bit));
    }
    if (kLayout.codes != Codes::kE2M1) return pairs;
    // Twice each number, plus 12.
    const Tag<uint8_t> bytes;
    const auto table = hn::Dup128VecFromValues(
        bytes, 12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0);
    return hn::BitCast(
        kInts, hn::TableLookupBytesOr0(
                   table, hn::BitCast(bytes, pairs | BothHalves(0x8000))));
  }

  // The same columns of float8, before Scales(): the pairs of the first half of
  // the rows, and those of the second.
  HWY_INLINE void Float8Pairs(int chunk, int pair, Floats& low,
                              Floats& high) const {
    const Tag<int16_t> shorts;
    const int word = chunk * kLayout.bits + pair / 8 * 4 + pair % 4;
    auto codes = hn::BitCast(shorts, Field<uint32_t>(4 * word));
    if (pair / 4 % 2 == 0) codes = hn::ShiftLeft<8>(codes);
    // As in FromFloat8, but Scales() has the factor of 256.
    const auto rest = hn::ShiftRight<1>(codes) & hn::Set(shorts, ~0x407F);
    const auto halves = hn::BitCast(
        hn::ScalableTag<hwy::float16_t>(),
        hn::OrAnd(rest, rest + hn::Set(shorts, 0x80), hn::Set(shorts, 0x4000)));
    const hn::Rebind<hwy::float16_t, Tag<float>> half;
    low = Widen<hwy::float16_t>(hn::LowerHalf(half, halves));
    high = Widen<hwy::float16_t>(hn::UpperHalf(half, halves));
  }

  // The same columns as floats, before Scales() and Minimums().
  HWY_INLINE void Numbers(int chunk, int pair, Floats& first,
                          Floats& second) const {
    if constexpr (kHasIntegers) {
      const Ints pairs = Pairs(chunk, pair);
      first = hn::ConvertTo(kFloats, (pairs & hn::Set(kInts, 255)) - Zeros());
      second = hn::ConvertTo(kFloats, hn::ShiftRight<16>(pairs) - Zeros());
    } else {
      Floats low, high;
      Float8Pairs(chunk, pair, low, high);
      first = hn::ConcatEven(kFloats, high, low);
      second = hn::ConcatOdd(kFloats, high, low);
    }
  }

  HWY_INLINE Ints Zeros() const {
    if (kLayout.offset == Offset::kZeroPoint)
      return hn::PromoteTo(kInts, Field<uint8_t>(kLayout.offset_at()));
    return hn::Set(kInts,
                   kLayout.codes == Codes::kE2M1 ? 12 : kLayout.fixed_zero());
  }

  HWY_INLINE Floats Scales(int group) const {
    constexpr int kAt = kLayout.tile_scale_at();
    const int at = kLayout.group_scales_at() + group;
    Floats scales = hn::Set(kFloats, kLayout.codes == Codes::kE2M1   ? 0.5f
                                     : kLayout.codes == Codes::kE4M3 ? 256
                                                                     : 1);
    if (kLayout.tile_scale == TileScale::kFloat16) scales = Halves(kAt);
    if (kLayout.tile_scale == TileScale::kFloat32)
      scales *= hn::BitCast(kFloats, Field<uint32_t>(kAt));
    if (kLayout.group_scale == GroupScale::kInt8) scales *= Bytes<int8_t>(at);
    if (kLayout.group_scale == GroupScale::kE4M3)
      scales *= FromFloat8(Field<uint8_t>(at), DataType::kFloat8E4M3);
    if (kLayout.group_scale != GroupScale::kE8M0) return scales;
    // Only 0 and 255 get the fraction's top bit, as in FromE8M0.
    const Ints codes = hn::PromoteTo(kInts, Field<uint8_t>(at));
    const auto is_end =
        ((codes + hn::Set(kInts, 1)) & hn::Set(kInts, 254)) == hn::Zero(kInts);
    return scales *
           hn::BitCast(kFloats,
                       hn::ShiftLeft<23>(codes) |
                           hn::IfThenElseZero(is_end, hn::Set(kInts, 1 << 22)));
  }

  HWY_INLINE Floats Minimums(int group) const {
    return Halves(kLayout.offset_at()) *
           Bytes<uint8_t>(kLayout.group_minimums_at() + group);
  }

 private:
  static constexpr Tag<float> kFloats{};
  static constexpr Tag<int32_t> kInts{};

  static HWY_INLINE Ints BothHalves(uint32_t half) {
    return hn::Set(kInts, static_cast<int32_t>(half * 0x10001));
  }

  template <class T>
  HWY_INLINE auto Field(int start) const {
    return hn::LoadU(
        hn::Rebind<T, Tag<float>>(),
        reinterpret_cast<const T*>(tile_ + start * kPanelRows) + row_);
  }

  HWY_INLINE Floats Halves(int start) const {
    return Widen<hwy::float16_t>(hn::BitCast(
        hn::Rebind<hwy::float16_t, Tag<float>>(), Field<uint16_t>(start)));
  }

  template <class T>
  HWY_INLINE Floats Bytes(int start) const {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, Field<T>(start)));
  }

  const char* tile_;
  int row_;
};

INFINI_OPS_END_KERNEL
