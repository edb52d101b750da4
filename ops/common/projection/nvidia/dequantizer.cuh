#ifndef INFINI_OPS_OPS_COMMON_PROJECTION_NVIDIA_DEQUANTIZER_CUH_
#define INFINI_OPS_OPS_COMMON_PROJECTION_NVIDIA_DEQUANTIZER_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/common/projection/gpu/tiles.cuh"
#include "platforms/nvidia/staged_product.cuh"

namespace infini::ops::gpu {

// The decoder of packed weights, for a staged product. A thread has two
// columns, and goes along their depth. Each group is a whole number of packs.
//
// A code in the last bits of a power of two makes a float with no conversion.
template <class Half, int kBits>
class Dequantizer {
 public:
  using T = Half;
  static constexpr int kCompression = 16 / kBits;

  INFINI_OPS_INLINE Dequantizer(const Projection& p, const Tile& tile)
      : packing_(p.packing),
        group_packs_(p.packing.group_size / kPackCodes),
        unread_packs_(p.depth / kPackCodes) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int64_t column = min(tile.left + Column(i), p.columns - 1);
      scales_[i] = packing_.scales[tile.expert][column].data;
      zeros_[i] = packing_.zeros[tile.expert][kBits == 4 ? column / 2 : column]
                      .data;
    }
    ReadAhead();
  }

  template <class Wide>
  INFINI_OPS_INLINE void Decode(const char* slab, int panel,
                                staged::Fragments& to) {
    constexpr int kPackSlices = kPackCodes / 16;
    constexpr int kPacks = staged::kSlices / kPackSlices;
#pragma unroll
    for (int n = 0; n < kPacks; ++n) {
      uint4 packs[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        packs[i] =
            ReadAt<uint4>(slab + Wide::Offset(Column(i), panel * kPacks + n));
      }
      if (packs_left_ == 0) NextGroup();
      --packs_left_;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const auto [x, y, z, w] = packs[i];
        if constexpr (kBits == 4) {
          to[2 * n][i] = FromNibbles(x, groups_[i]);
          to[2 * n][i + 2] = FromNibbles(y, groups_[i]);
          to[2 * n + 1][i] = FromNibbles(z, groups_[i]);
          to[2 * n + 1][i + 2] = FromNibbles(w, groups_[i]);
        } else {
          to[n][i] = FromBytes(x, y, groups_[i]);
          to[n][i + 2] = FromBytes(z, w, groups_[i]);
        }
      }
    }
  }

 private:
  static constexpr int kPackCodes = kPackBytes * 8 / kBits;
  static constexpr uint32_t kBoth = 0x10001;
  static constexpr uint32_t kHalfPowers =
      (std::is_same_v<T, vendor::Float16> ? 0x6400 : 0x4300) * kBoth;
  static constexpr uint32_t kFloatPower = 0x4B000000;

  // In the form that the arithmetic takes: pairs of halves, or floats.
  struct Group {
    uint32_t scale, zero;
  };

  static INFINI_OPS_INLINE int Column(int i) {
    return staged::WarpColumn() + Lane() / 4 + 8 * i;
  }

  // Nothing waits for these loads until the next group. Past the last one the
  // scale is zero.
  INFINI_OPS_INLINE void ReadAhead() {
    const bool exists = unread_packs_ > 0;
    unread_packs_ -= group_packs_;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      ahead_[i] = {0, kBits == 4 ? 0x88 : 0x80};
      if (exists) ahead_[i].scale = ReadAt<uint16_t>(scales_[i]);
      scales_[i] += packing_.scales.first.first.stride;
      if (!packing_.zeros.first.first.data) continue;
      if (exists) ahead_[i].zero = ReadAt<uint8_t>(zeros_[i]);
      zeros_[i] += packing_.zeros.first.first.stride;
    }
  }

  INFINI_OPS_INLINE void NextGroup() {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const auto [scale, zero] = ahead_[i];
      if constexpr (kBits == 4) {
        const uint32_t own = zero >> Column(i) % 2 * 4 & 15;
        groups_[i] = {scale * kBoth, own * kBoth | kHalfPowers};
      } else {
        const T half = BitCast<T>(static_cast<uint16_t>(scale));
        groups_[i] = {BitCast<uint32_t>(CastTo<float>(half)),
                      zero | kFloatPower};
      }
    }
    packs_left_ = group_packs_;
    ReadAhead();
  }

  // These two return the lane's pair among eight codes.
  static INFINI_OPS_INLINE uint32_t FromNibbles(uint32_t word, Group group) {
    const uint32_t spread = __byte_perm(word, 0, 0x4440 + Lane() % 4) * 0x1001;
    return vendor::ScaledDifferences<T>((spread & 15 * kBoth) | kHalfPowers,
                                        group.zero, group.scale);
  }

  static INFINI_OPS_INLINE uint32_t FromBytes(uint32_t low, uint32_t high,
                                              Group group) {
    const uint32_t own = __byte_perm(low, high, 0x10 + Lane() % 4 * 0x22);
    const auto weight = [&](int byte) {
      return (BitCast<float>(__byte_perm(own, kFloatPower, 0x7650 + byte)) -
              BitCast<float>(group.zero)) *
             BitCast<float>(group.scale);
    };
    return vendor::RoundPair<T>(weight(0), weight(1));
  }

  const Packing& packing_;
  int group_packs_, unread_packs_, packs_left_ = 0;
  const char *scales_[2], *zeros_[2];
  Group groups_[2], ahead_[2];  // Those ahead are as they lie in memory.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_COMMON_PROJECTION_NVIDIA_DEQUANTIZER_CUH_
