// The int8 and int4 decoder, for weights (W8A16 and W4A16).

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_DEQUANTIZER_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_DEQUANTIZER_CUH_

#include <cstdint>
#include <type_traits>

#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "platforms/gpu/indexer.cuh"

namespace infini::ops::gpu {

// The decoder of packed weights, for a multistage mainloop. Four lanes share
// two columns. Each lane reads the scales and zeros for some packs of a step,
// one step ahead. A group is a whole number of packs.
//
// A code in the last bits of a power of two makes a float with no conversion.
template <class Half, int kBits>
class Dequantizer {
 public:
  using T = Half;
  static constexpr int kCompression = 16 / kBits;

  INFINI_OPS_INLINE Dequantizer(const GroupedGemm& p, const Tile& tile,
                                const Divisor& group_packs)
      : quant_(p.quant), group_packs_(group_packs), packs_(p.k / kPackValues) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int64_t column = min(tile.left + Column(i), p.n - 1);
      scales_[i] = quant_.scales[tile.expert][column].data;
      zeros_[i] = quant_.zeros[tile.expert][column * kBits / 8].data;
    }
  }

  template <class TileA>
  INFINI_OPS_INLINE void StartAt(int step) {
    pack_ = step * TileA::kPacks + Lane() % 4 % TileA::kPacks;
    ReadAhead<TileA>();
  }

  template <class TileA>
  INFINI_OPS_INLINE void Decode(uint32_t smem, int panel,
                                multistage::Fragments& to) {
    constexpr int kPacks =
        multistage::kSlices * 16 / kPackValues;  // Of a panel.
    if (panel == 0) BeginStep<TileA>();
#pragma unroll
    for (int n = 0; n < 2 * kPacks; ++n) {
      const int i = n % 2, at = n / 2, pack = panel * kPacks + at;
      const auto [x, y, z, w] =
          vendor::LoadShared(TileA::At(smem, Column(i), 0, pack));
      const uint32_t group =
          __shfl_sync(0xffffffff, groups_[pack / 4 * 2 + i], pack % 4, 4);
      if constexpr (kBits == 4) {
        to[2 * at][i] = FromNibbles(x, group);
        to[2 * at][i + 2] = FromNibbles(y, group);
        to[2 * at + 1][i] = FromNibbles(z, group);
        to[2 * at + 1][i + 2] = FromNibbles(w, group);
      } else {
        to[at][i] = FromBytes(x, y, group);
        to[at][i + 2] = FromBytes(z, w, group);
      }
    }
  }

 private:
  static constexpr int kPackValues = kPackBytes * 8 / kBits;
  static constexpr uint32_t kHalfPower =
      std::is_same_v<T, vendor::Float16> ? 0x6400 : 0x4300;

  // A lane has an entry for each column, in every fourth pack.
  template <class TileA>
  static constexpr int kEntries = 2 * DivideUp(TileA::kPacks, 4);

  static INFINI_OPS_INLINE int Column(int i) {
    return multistage::WarpColumn() + Lane() / 4 + 8 * i;
  }

  template <class TileA>
  INFINI_OPS_INLINE void ReadAhead() {
    const View1D &scales = quant_.scales.first.first,
                 &zeros = quant_.zeros.first.first;
    uint32_t groups[2];
#pragma unroll
    for (int k = 0; k < kEntries<TileA>; ++k) {
      uint32_t group = min(pack_ + k / 2 * 4, packs_ - 1);
      group_packs_.Divide(group);
      groups[k / 2] = group;
      ahead_[k] = {ReadAt<uint16_t>(scales_[k % 2] + group * scales.stride),
                   kBits == 4 ? 0x88 : 0x80};
    }
    if (!zeros.data) return;
#pragma unroll
    for (int k = 0; k < kEntries<TileA>; ++k)
      ahead_[k].zero =
          ReadAt<uint8_t>(zeros_[k % 2] + groups[k / 2] * zeros.stride);
  }

  // Past K, the scale is zero.
  template <class TileA>
  INFINI_OPS_INLINE void BeginStep() {
#pragma unroll
    for (int k = 0; k < kEntries<TileA>; ++k) {
      auto [scale, zero] = ahead_[k];
      if constexpr (kBits == 4)
        zero = vendor::MaskAndSet(zero >> Column(0) % 2 * 4, 15, kHalfPower);
      groups_[k] = pack_ + k / 2 * 4 < packs_ ? scale | zero << 16 : 0;
    }
    pack_ += TileA::kPacks;
    ReadAhead<TileA>();
  }

  // These two return the lane's pair among eight quantized values.
  static INFINI_OPS_INLINE uint32_t FromNibbles(uint32_t word, uint32_t group) {
    constexpr uint32_t kBoth = 0x10001;
    const uint32_t spread = __byte_perm(word, 0, 0x4440 + Lane() % 4) * 0x1001;
    return vendor::ScaledDifferences<T>(
        vendor::MaskAndSet(spread, 15 * kBoth, kHalfPower * kBoth), group);
  }

  static INFINI_OPS_INLINE uint32_t FromBytes(uint32_t low, uint32_t high,
                                              uint32_t group) {
    const auto as_float = [](uint32_t word, int byte) {
      return BitCast<float>(__byte_perm(word, 0x4B000000, 0x7650 + byte));
    };
    const uint32_t own = __byte_perm(low, high, 0x10 + Lane() % 4 * 0x22);
    const float scale = CastTo<float>(BitCast<T>(static_cast<uint16_t>(group)));
    const float zero = as_float(group, 2);
    return vendor::RoundPair<T>((as_float(own, 0) - zero) * scale,
                                (as_float(own, 1) - zero) * scale);
  }

  const QuantScheme& quant_;
  const Divisor& group_packs_;
  uint32_t packs_;
  uint32_t pack_;  // The first of those that this lane has read ahead for.
  const char *scales_[2], *zeros_[2];
  struct {
    uint32_t scale, zero;
  } ahead_[4];
  uint32_t groups_[4];  // The scale in the low half, and the zero above.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_DEQUANTIZER_CUH_
