// From a tile in shared memory to the operands of mma.sync.

#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_SM80_DECODER_CUH_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_SM80_DECODER_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/kernels/packed_weight/gpu/visit_layout.cuh"
#include "ops/kernels/packed_weight/packed_weight.h"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/nvidia/float8.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// Rows `2 * i` and `2 * i + 1` of the tile are the MMA's rows `i` and `i + 8`.
// `T` holds every `code - zero` exactly, and the scales apply to the sums.
template <int kIndex, class T>
class TileDecoder {
 public:
  // The tile is aligned to 16 bytes.
  INFINI_OPS_INLINE explicit TileDecoder(const char* tile) : tile_(tile) {}

  // Gives operand A of the chunk's two MMAs.
  INFINI_OPS_INLINE void Decode(int chunk, uint32_t (&a)[2][4]) const {
    constexpr WeightLayout kLayout = layouts::kAll[kIndex];
    const int zeros = kLayout.offset == Offset::kZeroPoint
                          ? Field<uint16_t>(kLayout.offset_at())
                          : kLayout.fixed_zero() * 0x101;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = i % 2, mma = i / 2;
      const auto word = [&](int index) {
        const uint2 rows = Field<uint2>(4 * (chunk * kBits + index));
        return row ? rows.y : rows.x;
      };
      uint2 pairs;
      if constexpr (kLayout.codes == Codes::kE4M3) {
        pairs = vendor::WidenFloat8<T, /*kE4M3=*/true>(
            __byte_perm(word(4 * mma + Lane() % 4), 0, 0x3120));
      } else {
        const int zero = zeros >> 8 * row & 255;
        pairs = {Numbers(word, 2 * mma, zero),
                 Numbers(word, 2 * mma + 1, zero)};
      }
      a[mma][row] = pairs.x;
      a[mma][row + 2] = pairs.y;
    }
  }

  // These two are of the lane's rows.
  INFINI_OPS_INLINE float2 Scales(int group) const {
    constexpr WeightLayout kLayout = layouts::kAll[kIndex];
    constexpr int kAt = kLayout.tile_scale_at();
    const int at = kLayout.group_scales_at() + group;
    float2 of_tile = {1, 1}, of_group = {1, 1};
    if constexpr (kLayout.tile_scale == TileScale::kFloat16)
      of_tile = __half22float2(Field<__half2>(kAt));
    if constexpr (kLayout.tile_scale == TileScale::kFloat32)
      of_tile = Field<float2>(kAt);
    if constexpr (kLayout.group_scale == GroupScale::kInt8) {
      const char2 codes = Field<char2>(at);
      of_group = make_float2(codes.x, codes.y);
    } else if constexpr (kLayout.group_scale == GroupScale::kE8M0) {
      const uchar2 codes = Field<uchar2>(at);
      of_group = {PowerOfTwo(codes.x), PowerOfTwo(codes.y)};
    } else if constexpr (kLayout.group_scale == GroupScale::kE4M3) {
      of_group = __half22float2(
          vendor::AsHalves(vendor::Float8PairAsHalves</*kE4M3=*/true, false>(
              Field<uint16_t>(at))));
    }
    return {of_tile.x * of_group.x, of_tile.y * of_group.y};
  }

  INFINI_OPS_INLINE float2 Minimums(int group) const {
    constexpr WeightLayout kLayout = layouts::kAll[kIndex];
    const float2 of_tile = __half22float2(Field<__half2>(kLayout.offset_at()));
    const uchar2 codes = Field<uchar2>(kLayout.group_minimums_at() + group);
    return {of_tile.x * codes.x, of_tile.y * codes.y};
  }

 private:
  static constexpr bool kIsFloat16 = std::is_same_v<T, vendor::Float16>;
  static constexpr int kBits = layouts::kAll[kIndex].bits;
  static constexpr bool kIsE2M1 = layouts::kAll[kIndex].codes == Codes::kE2M1;
  using Pair = std::conditional_t<kIsFloat16, __half2, __nv_bfloat162>;

  // The lane's two rows of a field.
  template <class Two>
  INFINI_OPS_INLINE Two Field(int start) const {
    return reinterpret_cast<const Two*>(tile_ + start * kPanelRows)[Lane() / 4];
  }

  static INFINI_OPS_INLINE Pair AsPair(uint32_t bits) {
    return reinterpret_cast<const Pair&>(bits);
  }

  // As FromE8M0. The last code is first an infinity, and then NaN.
  static INFINI_OPS_INLINE float PowerOfTwo(uint32_t code) {
    const float power = BitCast<float>(max(code << 23, 1u << 22));
    return fmaf(power, 0, power);
  }

  // Returns a step's codes as floats of `T`, but for the exponent's bias. Two
  // steps share the work of moving their signs away from their other bits.
  static INFINI_OPS_INLINE uint32_t SpreadE2M1(uint32_t word, int step) {
    constexpr int kAt = kIsFloat16 ? 9 : 6, kApart = kIsFloat16 ? 8 : 4;
    constexpr uint32_t kSigns = 0x80008000;
    const int from = 4 * step | kApart;
    uint32_t both = from < kAt ? word << (kAt - from) : word >> (from - kAt);
    // Takes the bits of the mask from the second operand.
    asm("lop3.b32 %0, %0, %1, %2, 0xD8;"
        : "+r"(both)
        : "r"(word << (12 - from)), "n"(kSigns | kSigns >> kApart));
    return both << (from - 4 * step) & (kSigns | 0x00070007 << kAt);
  }

  // The lane's pair of one step, as WeightLayout::PairOf finds it.
  template <class Word>
  static INFINI_OPS_INLINE uint32_t Numbers(Word word, int step, int zero) {
    // A number whose last bit counts 1.
    constexpr uint32_t kBase = kIsFloat16 ? 0x64006400 : 0x43004300;
    const int lane = Lane() % 4;
    const uint32_t codes = kBits == 8
                               ? word(step / 2 * 4 + lane) >> step % 2 * 8
                               : word(lane) >> 4 * step;
    Pair numbers;
    if constexpr (kIsE2M1) {
      const uint32_t bits = SpreadE2M1(word(lane), step);
      numbers =
          __hmul2(AsPair(bits), AsPair(kIsFloat16 ? 0x74007400 : 0x7E807E80));
    } else if constexpr (kIsFloat16 || kBits < 8) {
      uint32_t bits = vendor::MaskAndSet(
          codes, kBits == 8 ? 0x00FF00FF : 0x000F000F, kBase);
#pragma unroll
      for (int bit = 4; bit < kBits % 8; ++bit)
        bits = vendor::MaskAndSet(word(bit) >> 4 * lane << (bit - step),
                                  0x10001 << bit, bits);
      numbers = __hsub2(AsPair(bits), AsPair(zero * 0x10001 + kBase));
    } else {
      // The fraction has seven bits. With the eighth, this is `code - 128`.
      const Pair centred =
          __hsub2(AsPair(vendor::MaskAndSet(codes, 0x007F007F, kBase)),
                  AsPair(vendor::MaskAndSet(~codes, 0x00800080, kBase)));
      numbers = __hsub2(centred,
                        AsPair(vendor::RoundPair<T>(zero - 128, zero - 128)));
    }
    return reinterpret_cast<const uint32_t&>(numbers);
  }

  const char* tile_;
};

// Checkpoints hold the other scales in a half type, or as powers of two.
constexpr bool ScalesInFloat32(const WeightLayout& layout) {
  return layout.codes == Codes::kE4M3 ||
         (layout.tile_scale != TileScale::kNone &&
          layout.group_scale != GroupScale::kNone);
}

// Decodes a chunk to the weights themselves, rounded to `T`.
template <int kLayout, class T>
INFINI_OPS_INLINE void Dequantize(const char* tile, unsigned chunk,
                                  uint32_t (&a)[2][4]) {
  using Pair = std::conditional_t<std::is_same_v<T, vendor::Float16>, __half2,
                                  __nv_bfloat162>;
  constexpr WeightLayout kOf = layouts::kAll[kLayout];
  constexpr bool kScalesInFloat32 = ScalesInFloat32(kOf);
  const TileDecoder<kLayout, T> decoder(tile);
  decoder.Decode(chunk, a);
#pragma unroll
  for (int slice = 0; slice < 2; ++slice) {
    const int group =
        kOf.group < kChunk ? 2 * chunk + slice : chunk / (kOf.group / kChunk);
    const float2 scales = decoder.Scales(group);
    float2 minimums = {};
    if constexpr (kOf.offset == Offset::kMinimum)
      minimums = decoder.Minimums(group);
    const uint32_t rounded = vendor::RoundPair<T>(scales.x, scales.y);
    const Pair both = reinterpret_cast<const Pair&>(rounded);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Pair& pair = reinterpret_cast<Pair&>(a[slice][i]);
      if constexpr (kScalesInFloat32) {
        const float scale = i % 2 ? scales.y : scales.x;
        const float minimum = i % 2 ? minimums.y : minimums.x;
        a[slice][i] = vendor::RoundPair<T>(MulAdd(pair.x, scale, -minimum),
                                           MulAdd(pair.y, scale, -minimum));
      } else {
        const T scale = i % 2 ? both.y : both.x;
        pair = __hmul2(pair, Pair{scale, scale});
      }
    }
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_SM80_DECODER_CUH_
