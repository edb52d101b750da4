// How a packed weight holds its values. Every format becomes one of a few
// layouts, which are the same on every device.
//
// A tile is 16 rows by `depth` columns: their codes, and then their factors.
// Each of its fields is an array over the rows, so it loads as one SIMD vector,
// or as the two rows that each lane gives to an MMA.

#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_LAYOUT_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_LAYOUT_H_

#include <cstdint>
#include <cstring>
#include <iterator>
#include <type_traits>

#include "ops/kernels/packed_weight/floats.h"
#include "platforms/portable/cast.h"
#include "platforms/portable/float8.h"

namespace infini::ops {

inline constexpr int kPanelRows = 16;

// A row has a 32-bit word for each bit of a chunk's codes.
inline constexpr int kChunk = 32;

enum class Codes : uint8_t { kInteger, kE2M1, kE4M3, kFloat32 };
enum class TileScale : uint8_t { kNone = 0, kFloat16 = 2, kFloat32 = 4 };
enum class GroupScale : uint8_t { kNone, kInt8, kE8M0, kE4M3 };
enum class Offset : uint8_t {
  kNone,
  kMiddle,     // The zero point is half of the codes' range.
  kZeroPoint,  // A byte for the tile.
  kMinimum,    // A float16 for the tile, times a byte for the group.
};

// The factors of one row's group, as they are stored.
struct GroupFactors {
  uint32_t tile_scale;
  uint16_t tile_minimum;
  uint8_t zero, group_scale, group_minimum;
};

// Twice the size of each E2M1 code, in a nibble each. Bit 3 is the sign.
inline constexpr uint32_t kDoubledE2M1 = 0xC8643210;

// A weight is `(code - zero) * (tile scale * group scale) - minimum`.
struct WeightLayout {
  // Where each field starts. Times kPanelRows, that is its offset in a tile.
  constexpr int tile_scale_at() const { return depth * bits / 8; }
  constexpr int offset_at() const {
    return tile_scale_at() + static_cast<int>(tile_scale);
  }
  constexpr int group_scales_at() const {
    return offset_at() + (offset == Offset::kMinimum     ? 2
                          : offset == Offset::kZeroPoint ? 1
                                                         : 0);
  }
  constexpr int group_minimums_at() const {
    return group_scales_at() + (group_scale != GroupScale::kNone) * groups();
  }
  constexpr int row_bytes() const {
    return group_minimums_at() + (offset == Offset::kMinimum) * groups();
  }

  constexpr int tile_bytes() const { return kPanelRows * row_bytes(); }
  constexpr int groups() const { return depth / group; }

  // The zero point, where the tile has none.
  constexpr int fixed_zero() const {
    return offset == Offset::kMiddle ? 1 << (bits - 1) : 0;
  }

  // Returns the codes of the chunk's columns `8 * step + 2 * lane` and the
  // next, in the halves of a word, given the row's `word(i)`. So a lane of an
  // MMA's operand reads one word for every four bits.
  template <class Word>
  INFINI_OPS_HOST_DEVICE uint32_t PairOf(Word word, int lane, int step) const {
    if (bits == 8)
      return word(step / 2 * 4 + lane) >> step % 2 * 8 & 0x00FF00FF;
    uint32_t pair = word(lane) >> 4 * step & 0x000F000F;
    for (int bit = 4; bit < bits; ++bit)
      pair |= (word(bit) >> (4 * lane + step) & 0x00010001) << bit;
    return pair;
  }

  // The inverse, for one column of a chunk whose words start as zero.
  INFINI_OPS_HOST_DEVICE void Insert(uint32_t code, int column,
                                     uint32_t* words) const {
    const int step = column / 8, lane = column / 2 % 4, half = column % 2 * 16;
    if (bits == 8) {
      words[step / 2 * 4 + lane] |= code << (step % 2 * 8 + half);
      return;
    }
    words[lane] |= (code & 15) << (4 * step + half);
    for (int bit = 4; bit < bits; ++bit)
      words[bit] |= (code >> bit & 1) << (4 * lane + step + half);
  }

  // Calls `visit(offset, member, bytes)` for each factor that a tile stores.
  template <class Visit>
  INFINI_OPS_HOST_DEVICE void ForEachFactor(int row, int index,
                                            GroupFactors& factors,
                                            Visit visit) const {
    const auto field = [&](int start, auto* member, auto bytes) {
      visit(start * kPanelRows + row * bytes, member, bytes);
    };
    constexpr std::integral_constant<int, 1> kOne;
    constexpr std::integral_constant<int, 2> kTwo;
    constexpr std::integral_constant<int, 4> kFour;
    if (tile_scale == TileScale::kFloat16)
      field(tile_scale_at(), &factors.tile_scale, kTwo);
    if (tile_scale == TileScale::kFloat32)
      field(tile_scale_at(), &factors.tile_scale, kFour);
    if (offset == Offset::kZeroPoint) field(offset_at(), &factors.zero, kOne);
    if (group_scale != GroupScale::kNone)
      field(group_scales_at() + index, &factors.group_scale, kOne);
    if (offset == Offset::kMinimum) {
      field(offset_at(), &factors.tile_minimum, kTwo);
      field(group_minimums_at() + index, &factors.group_minimum, kOne);
    }
  }

  INFINI_OPS_HOST_DEVICE GroupFactors FactorsOf(const char* tile, int row,
                                                int index) const {
    GroupFactors factors = {};
    factors.zero = fixed_zero();
    ForEachFactor(row, index, factors, [&](int at, auto* member, auto bytes) {
      memcpy(member, tile + at, bytes);
    });
    return factors;
  }

  INFINI_OPS_HOST_DEVICE float OfGroupScale(uint8_t code) const {
    if (group_scale == GroupScale::kInt8) return static_cast<int8_t>(code);
    if (group_scale == GroupScale::kE8M0) return FromE8M0(code);
    if (group_scale == GroupScale::kNone) return 1;
    return Float8Format::Of(DataType::kFloat8E4M3).Decode(code);
  }

  INFINI_OPS_HOST_DEVICE float ScaleOf(const GroupFactors& factors) const {
    return OfGroupScale(factors.group_scale) *
           (tile_scale == TileScale::kNone ? 1
            : tile_scale == TileScale::kFloat16
                ? FromFloat16Bits(factors.tile_scale)
                : BitCast<float>(factors.tile_scale));
  }

  INFINI_OPS_HOST_DEVICE float MinimumOf(const GroupFactors& factors) const {
    if (offset != Offset::kMinimum) return 0;
    return FromFloat16Bits(factors.tile_minimum) * factors.group_minimum;
  }

  // What the scale multiplies.
  INFINI_OPS_HOST_DEVICE float NumberOf(uint32_t code, int zero) const {
    if (codes == Codes::kInteger) return static_cast<int>(code) - zero;
    if (codes == Codes::kFloat32) return BitCast<float>(code);
    if (codes == Codes::kE2M1)
      return (kDoubledE2M1 >> code % 8 * 4 & 15) * (code & 8 ? -0.5f : 0.5f);
    return Float8Format::Of(DataType::kFloat8E4M3).Decode(code);
  }

  INFINI_OPS_HOST_DEVICE float ValueOf(uint32_t code,
                                       const GroupFactors& factors) const {
    return NumberOf(code, factors.zero) * ScaleOf(factors) - MinimumOf(factors);
  }

  Codes codes;
  int bits;
  int depth;  // Columns of a tile.
  int group;  // Columns that share their factors.
  TileScale tile_scale;
  GroupScale group_scale = GroupScale::kNone;
  Offset offset = Offset::kNone;
};

namespace layouts {

constexpr WeightLayout Integers(int bits, int depth) {
  return {Codes::kInteger,
          bits,
          depth,
          depth,
          TileScale::kFloat32,
          GroupScale::kNone,
          Offset::kZeroPoint};
}

constexpr WeightLayout Float8(int depth) {
  return {Codes::kE4M3, 8, depth, depth, TileScale::kFloat32};
}

constexpr WeightLayout Symmetric(int bits) {
  return {Codes::kInteger,   bits,           32, 32, TileScale::kFloat16,
          GroupScale::kNone, Offset::kMiddle};
}

constexpr WeightLayout KQuant(int bits, int group, Offset offset) {
  return {Codes::kInteger,   bits,  256, group, TileScale::kFloat16,
          GroupScale::kInt8, offset};
}

inline constexpr WeightLayout kMxfp4 = {
    Codes::kE2M1, 4, 32, 32, TileScale::kNone, GroupScale::kE8M0};
inline constexpr WeightLayout kNvfp4 = {
    Codes::kE2M1, 4, 64, 16, TileScale::kFloat32, GroupScale::kE4M3};
inline constexpr WeightLayout kQ4K = KQuant(4, 32, Offset::kMinimum);
inline constexpr WeightLayout kQ5K = KQuant(5, 32, Offset::kMinimum);
inline constexpr WeightLayout kQ6K = KQuant(6, 16, Offset::kMiddle);

// For rows and groups that fill no tile of their own format.
inline constexpr WeightLayout kPlain = {Codes::kFloat32, 32, 1, 1,
                                        TileScale::kNone};

// A packed weight names its layout by `row_bytes`, so no two share that.
inline constexpr WeightLayout kAll[] = {Integers(4, 128),
                                        Integers(4, 32),
                                        Integers(8, 128),
                                        Integers(8, 32),
                                        Float8(128),
                                        Float8(32),
                                        kMxfp4,
                                        kNvfp4,
                                        Symmetric(4),
                                        Symmetric(5),
                                        Symmetric(8),
                                        kQ4K,
                                        kQ5K,
                                        kQ6K,
                                        kPlain};

// Returns -1 if there is none.
constexpr int IndexOf(int64_t row_bytes) {
  int index = std::size(kAll) - 1;
  while (index >= 0 && kAll[index].row_bytes() != row_bytes) --index;
  return index;
}

// Returns `visit(index)`, with the layout's place in kAll as a
// std::integral_constant.
template <int kIndex = 0, class Visit>
auto VisitIndex(const WeightLayout& layout, Visit visit) {
  constexpr int kRowBytes = kAll[kIndex].row_bytes();
  static_assert(IndexOf(kRowBytes) == kIndex);
  if constexpr (kIndex + 1 < std::size(kAll)) {
    if (layout.row_bytes() != kRowBytes)
      return VisitIndex<kIndex + 1>(layout, visit);
  }
  return visit(std::integral_constant<int, kIndex>());
}

}  // namespace layouts
}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_LAYOUT_H_
