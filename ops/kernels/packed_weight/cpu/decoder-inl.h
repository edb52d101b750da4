// From a tile's bytes to SIMD vectors, whose lanes are some of its rows.

// No include guard: it is read once per instruction set.

#include <cstdint>

#include "ops/kernels/packed_weight/packed_weight.h"
#include "platforms/cpu/float8-inl.h"

INFINI_OPS_BEGIN_KERNEL

constexpr bool HasIntegers(const WeightLayout& layout) {
  return layout.codes == Codes::kInteger || layout.codes == Codes::kE2M1;
}

// Plain NEON has no instruction for their products.
constexpr bool HasQuads(const WeightLayout& layout) {
  return HWY_ARCH_X86 && HasIntegers(layout) && layout.bits < 6;
}

// The quads' bytes take each span of so many columns from its two halves in
// turn. A word's own bytes are half a chunk apart, which suits neither smaller
// groups nor the words of further bits.
constexpr int QuadSpan(const WeightLayout& layout) {
  return layout.bits == 4 && layout.group >= kChunk ? kChunk : 8;
}

template <int kIndex>
class TileDecoder {
 public:
  static constexpr WeightLayout kLayout = layouts::kAll[kIndex];

  using Floats = Vector<float>;
  using Ints = Vector<int32_t>;

  TileDecoder(const char* tile, int64_t first_row)
      : tile_(tile), row_(first_row) {}

  // Columns `2 * pair` and the next of a chunk, in the halves of each lane.
  // With HasIntegers, a weight is `(half - Zeros()) * Scales() - Minimums()`.
  HWY_INLINE Ints Pairs(int64_t chunk, int pair) const {
    const int step = pair / 4, lane = pair % 4, place = 4 * lane + step;
    if constexpr (kLayout.bits == 8)
      return AsCodes(
          Bits(Word(chunk, step / 2 * 4 + lane), step % 2 * 8, 0, 255));
    Shorts pairs = Bits(Word(chunk, lane), 4 * step, 0, 15);
    if constexpr (kLayout.bits == 5) pairs |= Bits(Word(chunk, 4), place, 4, 1);
    if constexpr (kLayout.bits == 6) {
      // Eight pairs share each merge of the two words.
      const Shorts fifth = Word(chunk, 4), sixth = Word(chunk, 5);
      const Shorts both = place % 2
                              ? Interlaced(hn::ShiftRight<1>(fifth), sixth)
                              : Interlaced(fifth, hn::ShiftLeft<1>(sixth));
      pairs |= Bits(both, place / 2 * 2, 4, 3);
    }
    // A table gives 0 for a byte with its top bit.
    if constexpr (kLayout.codes == Codes::kE2M1)
      pairs |= hn::Set(kShorts, 0x8000);
    return AsCodes(pairs);
  }

  // Four such codes in the bytes of each lane, in the order of QuadSpan.
  HWY_INLINE Ints Quads(int64_t chunk, int quad) const {
    if constexpr (QuadSpan(kLayout) == kChunk)
      return AsCodes(Bits(Word(chunk, quad % 4), quad / 4 * 4, 0, 0x0F0F));
    const int step = quad / 2, lane = quad % 2;
    const Shorts first = Word(chunk, lane), second = Word(chunk, lane + 2);
    const Shorts both =
        step < 2 ? Bits(first, 0, 0, 0xFF) | hn::ShiftLeft<8>(second)
                 : hn::ShiftRight<8>(first) | Bits(second, 8, 8, 0xFF);
    Shorts quads = Bits(both, step % 2 * 4, 0, 0x0F0F);
    if constexpr (kLayout.bits == 5)
      quads |= Bits(Word(chunk, 4), 4 * lane + step, 4, 0x0101);
    return AsCodes(quads);
  }

  // A pair's columns of float8, before Scales(): the pairs of the first half of
  // the rows, and those of the second.
  HWY_INLINE void Float8Pairs(int64_t chunk, int pair, Floats& low,
                              Floats& high) const {
    const Tag<int16_t> shorts;
    auto codes = hn::BitCast(shorts, Word(chunk, pair / 8 * 4 + pair % 4));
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
  HWY_INLINE void Numbers(int64_t chunk, int pair, Floats& first,
                          Floats& second) const {
    if constexpr (HasIntegers(kLayout)) {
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

  HWY_INLINE Floats Scales(int64_t group) const {
    constexpr int kAt = kLayout.tile_scale_at();
    const int64_t at = kLayout.group_scales_at() + group;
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

  HWY_INLINE Floats Minimums(int64_t group) const {
    return Halves(kLayout.offset_at()) *
           Bytes<uint8_t>(kLayout.group_minimums_at() + group);
  }

 private:
  using Shorts = Vector<uint16_t>;

  static constexpr Tag<uint16_t> kShorts{};
  static constexpr Tag<float> kFloats{};
  static constexpr Tag<int32_t> kInts{};

  HWY_INLINE Shorts Word(int64_t chunk, int index) const {
    return hn::BitCast(kShorts,
                       Field<uint32_t>(4 * (chunk * kLayout.bits + index)));
  }

  // Returns `(words >> from & mask) << to`, with one shift.
  static HWY_INLINE Shorts Bits(Shorts words, int from, int to, int mask) {
    const Shorts moved = from < to ? hn::ShiftLeftSame(words, to - from)
                                   : hn::ShiftRightSame(words, from - to);
    return moved & hn::Set(kShorts, mask << to);
  }

  static HWY_INLINE Shorts Interlaced(Shorts even, Shorts odd) {
    return hn::BitwiseIfThenElse(hn::Set(kShorts, 0x5555), even, odd);
  }

  // One of E2M1 becomes twice its number, plus 12.
  static HWY_INLINE Ints AsCodes(Shorts stored) {
    if (kLayout.codes != Codes::kE2M1) return hn::BitCast(kInts, stored);
    const Tag<uint8_t> bytes;
    const auto table = hn::Dup128VecFromValues(
        bytes, 12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0);
    return hn::BitCast(
        kInts, hn::TableLookupBytesOr0(table, hn::BitCast(bytes, stored)));
  }

  template <class T>
  HWY_INLINE auto Field(int64_t start) const {
    return hn::LoadU(
        hn::Rebind<T, Tag<float>>(),
        reinterpret_cast<const T*>(tile_ + start * kPanelRows) + row_);
  }

  HWY_INLINE Floats Halves(int64_t start) const {
    return Widen<hwy::float16_t>(hn::BitCast(
        hn::Rebind<hwy::float16_t, Tag<float>>(), Field<uint16_t>(start)));
  }

  template <class T>
  HWY_INLINE Floats Bytes(int64_t start) const {
    return hn::ConvertTo(kFloats, hn::PromoteTo(kInts, Field<T>(start)));
  }

  const char* tile_;
  int64_t row_;
};

INFINI_OPS_END_KERNEL
