// A warp's weights in the streaming GEMM, which copies them to shared memory as
// they are, and makes them operand A of mma.sync. So the rows are operand B,
// and come in M tiles of eight.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_WEIGHTS_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_WEIGHTS_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/grouped_gemm/sm80/streaming_plan.h"
#include "ops/kernels/packed_weight/sm80/decoder.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu::streaming {

template <int kMTiles>
using Accumulators = float[kPanels][kMTiles][4];

// Where the lane reads each M tile of the first stage.
template <int kMTiles>
using InputRows = uint32_t[kMTiles];

// The pack of an M tile's chunk that a lane reads.
struct InputPack {
  static INFINI_OPS_INLINE InputPack OfLdmatrix() {
    return {Lane() % 8, Lane() / 8};
  }

  int row, pack;
};

// What a warp multiplies.
struct WarpTile {
  int expert, left, first_step;
  uint32_t panels;  // Its part of the first stage.
};

// The matrix's first row in one of the panels of the columns from `left`. Where
// the gates come first, one panel has gates, and the other what they scale.
INFINI_OPS_INLINE int FirstRowOf(const GroupedGemm& p, int left, int panel) {
  return p.gate.has_halves() ? (left + panel * static_cast<int>(p.n)) >> 1
                             : left + panel * kPanelRows;
}

// Each half of the warp copies a panel. It takes up to `kRows` rows.
template <class T, int kRows>
class PackedWeights {
 public:
  static constexpr int kMostMTiles = kRows / 8;
  static constexpr bool kPrefetches = true;

  // The panel's row that is a row of the MMA.
  static INFINI_OPS_INLINE int RowOf(int row) { return row % 8 * 2 + row / 8; }

  static INFINI_OPS_INLINE InputPack OwnPack() {
    return InputPack::OfLdmatrix();
  }

  INFINI_OPS_INLINE PackedWeights(const GroupedGemm& p, const Plan& plan,
                                  const WarpTile& tile)
      : plan_(plan), panels_(vendor::Opaque(tile.panels)) {
    own_ = vendor::Opaque(Lane() % kLanesPerLine * kPackBytes);
    to_ = vendor::Opaque(tile.panels +
                         Lane() / kLanesPerLine * plan.panel_bytes + own_);
    const int start = tile.first_step * plan.panel_bytes + own_;
    from_ = OwnLine(p, plan, tile.left) + tile.expert * p.packed.expert_stride +
            start;
    rest_ = plan.line_bytes - start;
  }

  // Asks the L2 cache for the start of a warp's `step`, in the first expert.
  // More would hold up the kernel that is still running.
  static INFINI_OPS_INLINE void Prefetch(const GroupedGemm& p, const Plan& plan,
                                         int left, int step) {
    constexpr uint32_t kBytes = 512;
    const uint32_t start = step * plan.panel_bytes;
    if (Lane() % kLanesPerLine == 0)
      vendor::PrefetchOnce(OwnLine(p, plan, left) + start,
                           min(kBytes, plan.line_bytes - start));
  }

  // Copies the warp's next step. Past K, the tiles are zeros.
  INFINI_OPS_INLINE void Copy(uint32_t stage) {
    constexpr int kSweep = kLanesPerLine * kPackBytes, kFour = 4 * kSweep;
    const auto policy = vendor::CachePolicy::Of(plan_.reads_once);
    const auto copy = [&](int at) {
      vendor::CopyAsync<256>(to_ + stage + at, from_ + at, at < rest_, policy);
    };
    // No panel has less than four sweeps in a step, and most have eight.
    const bool has_eight = plan_.panel_bytes >= 2 * kFour;
#pragma unroll
    for (int at = 0; at < kFour; at += kSweep) copy(at);
    if (has_eight) {
#pragma unroll
      for (int at = kFour; at < 2 * kFour; at += kSweep) copy(at);
    }
#pragma unroll 1
    for (int at = kFour << has_eight; at + own_ < plan_.panel_bytes;
         at += kSweep)
      copy(at);
    from_ += plan_.turn_bytes;
    rest_ -= plan_.turn_bytes;
  }

  template <int kMTiles>
  INFINI_OPS_INLINE void Multiply(uint32_t stage,
                                  const InputRows<kMTiles>& inputs,
                                  Accumulators<kMTiles>& sums) const {
    VisitLayout<0, kLayoutCount>(
        plan_.layout, [&](auto layout) __attribute__((always_inline)) {
          MultiplyLayout<layout()>(stage, inputs, sums);
        });
  }

 protected:
  INFINI_OPS_INLINE const char* PanelsIn(uint32_t stage) const {
    return static_cast<const char*>(__cvta_shared_to_generic(panels_ + stage));
  }

  const Plan& plan_;

 private:
  static constexpr int kLanesPerLine = vendor::kWarpWidth / kPanels;

  // The first expert's panel that the lane copies, of the columns from `left`.
  static INFINI_OPS_INLINE const char* OwnLine(const GroupedGemm& p,
                                               const Plan& plan, int left) {
    const unsigned row = min(FirstRowOf(p, left, Lane() / kLanesPerLine),
                             static_cast<int>(p.n) - 1);
    return p.packed.data + uint64_t{row / kPanelRows} * plan.line_bytes;
  }

  template <int kLayout, int kMTiles>
  INFINI_OPS_INLINE void MultiplyLayout(uint32_t stage,
                                        const InputRows<kMTiles>& inputs,
                                        Accumulators<kMTiles>& sums) const {
    constexpr WeightLayout kOf = layouts::kAll[kLayout];
    // Whole chunks and whole groups, and enough to hide their latencies.
    constexpr int kSpan =
        std::max(kOf.group, kMTiles <= 2 ? 128 / kMTiles : kChunk);
    constexpr int kDepth = kOf.depth, kTileBytes = kOf.tile_bytes();
    const char* const panels = PanelsIn(stage);
    unsigned start = 0;
#pragma unroll 1
    do {
      MultiplySpan<kLayout, kSpan>(panels + start / kDepth * kTileBytes,
                                   kDepth > kSpan ? start % kDepth : 0, inputs,
                                   stage + start * sizeof(T), sums);
    } while ((start += kSpan) < plan_.depth);
  }

  // A group's products are summed apart, and then scaled in float32. A product
  // with ones gives the sum of its inputs, for the minimum.
  template <int kLayout, int kSpan, int kMTiles>
  INFINI_OPS_INLINE void MultiplySpan(const char* tiles, unsigned place,
                                      const InputRows<kMTiles>& inputs,
                                      uint32_t inputs_at,
                                      Accumulators<kMTiles>& sums) const {
    constexpr WeightLayout kOf = layouts::kAll[kLayout];
    constexpr int kDepth = kOf.depth, kGroup = kOf.group;
    constexpr int kTileBytes = kOf.tile_bytes();
    constexpr bool kHasMinimums = kOf.offset == Offset::kMinimum;
    constexpr uint32_t kOne =
        std::is_same_v<T, vendor::Float16> ? 0x3C003C00 : 0x3F803F80;
    // The compiler keeps nothing that it has read of a tile across an ldmatrix.
    // So these come together, where there are registers for that.
    constexpr int kAhead = kMTiles <= 2 ? kSpan / kChunk : 1;
    uint32_t m_tiles[kAhead][kMTiles][4];
    float products[kMTiles][kPanels + 1][4] = {};
#pragma unroll
    for (int at = 0; at < kSpan; at += kChunk) {
#pragma unroll
      for (int i = 0; i < kAhead * kMTiles && at / kChunk % kAhead == 0; ++i) {
        const int column = at + i / kMTiles * kChunk;
        vendor::LoadMatrices(
            m_tiles[i / kMTiles][i % kMTiles],
            inputs[i % kMTiles] + inputs_at + column * sizeof(T));
      }
      const int group = place / kGroup + at % kDepth / kGroup;
      uint32_t a[kPanels][2][4];
      float2 scales[kPanels][2], minimums[kPanels];
#pragma unroll
      for (int j = 0; j < kPanels; ++j) {
        const TileDecoder<kLayout, T> decoder(tiles + j * plan_.panel_bytes +
                                              at / kDepth * kTileBytes);
        decoder.Decode(place / kChunk + at % kDepth / kChunk, a[j]);
        scales[j][0] = decoder.Scales(group);
        scales[j][1] = decoder.Scales(group + (kGroup < kChunk));
        if constexpr (kHasMinimums) minimums[j] = decoder.Minimums(group);
      }
#pragma unroll
      for (int m_tile = 0; m_tile < kMTiles; ++m_tile) {
        const auto& b = m_tiles[at / kChunk % kAhead][m_tile];
        auto& own = products[m_tile];
#pragma unroll
        for (int mma = 0; mma < 2; ++mma) {
#pragma unroll
          for (int j = 0; j < kPanels; ++j)
            vendor::Mma<T>(own[j], a[j][mma], b[2 * mma], b[2 * mma + 1]);
          if constexpr (kHasMinimums)
            vendor::Mma<T>(own[kPanels], {kOne, kOne, kOne, kOne}, b[2 * mma],
                           b[2 * mma + 1]);
          if ((at + 16 * mma + 16) % kGroup != 0) continue;
#pragma unroll
          for (int n = 0; n < kPanels * 4; ++n) {
            const int j = n / 4, i = n % 4;
            float& sum = sums[j][m_tile][i];
            sum = MulAdd(own[j][i], i < 2 ? scales[j][mma].x : scales[j][mma].y,
                         sum);
            if constexpr (kHasMinimums)
              sum = MulAdd(-own[kPanels][i],
                           i < 2 ? minimums[j].x : minimums[j].y, sum);
          }
#pragma unroll
          for (int n = 0; n < (kPanels + 1) * 4; ++n) own[n / 4][n % 4] = 0;
        }
      }
    }
  }

  const char* from_;
  uint32_t panels_, to_;
  int own_, rest_;
};

// Weights whose rows lie along K. Each lane knows where one is.
class WeightRows {
 public:
  static constexpr int kMostMTiles = 2;
  static constexpr bool kPrefetches = false;

  static INFINI_OPS_INLINE int RowOf(int row) { return row; }

  INFINI_OPS_INLINE WeightRows(const GroupedGemm& p, const Plan& plan,
                               const WarpTile& tile)
      : plan_(plan),
        line_(p.weights[tile.expert][OwnRow(p, tile.left)].data),
        panels_(tile.panels),
        place_((tile.first_step * kPackBytes << plan.line_pack_bits) + Own()) {}

  INFINI_OPS_INLINE void Copy(uint32_t stage) {
    const int down = vendor::kWarpWidth >> plan_.line_pack_bits;
    const auto policy = vendor::CachePolicy::Of(plan_.reads_once);
    int row = Lane() >> plan_.line_pack_bits;
#pragma unroll 1
    do {
#pragma unroll
      for (int i = 0; i < 8; ++i, row += down) {
        const char* const from = reinterpret_cast<const char*>(
            vendor::Shuffle(reinterpret_cast<uintptr_t>(line_), row));
        vendor::CopyAsync<256>(At(row) + stage + Own(), from + place_,
                               place_ < plan_.line_bytes, policy);
      }
    } while (row < kWarpColumns);
    place_ += plan_.turn_bytes;
  }

 protected:
  static INFINI_OPS_INLINE int OwnRow(const GroupedGemm& p, int left) {
    return min(FirstRowOf(p, left, Lane() / kPanelRows) + Lane() % kPanelRows,
               static_cast<int>(p.n) - 1);
  }

  INFINI_OPS_INLINE uint32_t At(int row) const {
    return panels_ + row * plan_.line_stride;
  }

  const Plan& plan_;

 private:
  // The lane's place in a row's step.
  INFINI_OPS_INLINE int Own() const {
    return (Lane() & ((1 << plan_.line_pack_bits) - 1)) * kPackBytes;
  }

  const char* line_;
  uint32_t panels_, place_;
};

template <class T>
class PlainWeights : public WeightRows {
 public:
  using WeightRows::WeightRows;

  static INFINI_OPS_INLINE InputPack OwnPack() {
    return InputPack::OfLdmatrix();
  }

  template <int kMTiles>
  INFINI_OPS_INLINE void Multiply(uint32_t stage,
                                  const InputRows<kMTiles>& inputs,
                                  Accumulators<kMTiles>& sums) const {
    const uint32_t own = At(Lane() % 16) + Lane() / 16 * kPackBytes;
#pragma unroll 2
    for (uint32_t at = stage; at < stage + plan_.depth * sizeof(T);
         at += kChunk * sizeof(T)) {
      uint32_t a[2 * kPanels][4], b[kMTiles][4];
#pragma unroll
      for (int i = 0; i < 2 * kPanels; ++i) {
        vendor::LoadMatrices(a[i], own + i % kPanels * plan_.panel_bytes + at +
                                       i / kPanels * 2 * kPackBytes);
      }
#pragma unroll
      for (int m_tile = 0; m_tile < kMTiles; ++m_tile) {
        vendor::LoadMatrices(b[m_tile], inputs[m_tile] + at);
#pragma unroll
        for (int i = 0; i < 2 * kPanels; ++i) {
          const uint32_t* const pair = b[m_tile] + i / kPanels * 2;
          vendor::Mma<T>(sums[i % kPanels][m_tile], a[i], pair[0], pair[1]);
        }
      }
    }
  }
};

// The 4-bit weights of a QuantScheme. A word decodes soonest to pairs of
// columns that are four apart, so the inputs are paired alike. Each lane reads
// its row's scales and zeros, a step ahead.
template <class T>
class NibbleWeights : public WeightRows {
 public:
  static INFINI_OPS_INLINE InputPack OwnPack() {
    return {Lane() / 4, Lane() % 4};
  }

  INFINI_OPS_INLINE NibbleWeights(const GroupedGemm& p, const Plan& plan,
                                  const WarpTile& tile)
      : WeightRows(p, plan, tile),
        p_(p),
        column_(tile.first_step * kNibbleDepth) {
    const int row = OwnRow(p, tile.left);
    scales_ = p.quant.scales[tile.expert][row].data;
    zeros_ = p.quant.zeros[tile.expert][row / 2].data;
    zero_shift_ = row % 2 * 4;
    ReadAhead();
  }

  template <int kMTiles>
  INFINI_OPS_INLINE void Multiply(uint32_t stage,
                                  const InputRows<kMTiles>& inputs,
                                  Accumulators<kMTiles>& sums) {
    uint32_t groups[kSpans];  // The scale in the low half, and the zero above.
#pragma unroll
    for (int i = 0; i < kSpans; ++i) {
      groups[i] =
          ahead_[i].scale | (ahead_[i].zeros >> zero_shift_ & 15 | kBase) << 16;
    }
    ReadAhead();
#pragma unroll
    for (int span = 0; span < kSpans; ++span) {
      uint32_t of_rows[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        of_rows[i] = vendor::Shuffle(groups[span], 8 * i + Lane() / 4);
#pragma unroll
      for (int at = 0; at < kLeastNibbleGroup; at += kChunk)
        MultiplyChunk(stage, span * kLeastNibbleGroup + at, of_rows, inputs,
                      sums);
    }
  }

 private:
  static constexpr int kSpans = kNibbleDepth / kLeastNibbleGroup;
  // A number whose last bit counts 1.
  static constexpr uint32_t kBase =
      std::is_same_v<T, vendor::Float16> ? 0x6400 : 0x4300;

  // Past K, the scale is zero.
  INFINI_OPS_INLINE void ReadAhead() {
    const View1D &scales = p_.quant.scales.first.first,
                 &zeros = p_.quant.zeros.first.first;
#pragma unroll
    for (int i = 0; i < kSpans; ++i) {
      const uint32_t column = column_ + i * kLeastNibbleGroup;
      const uint32_t group = column >> plan_.group_bits;
      const bool is_real = column < static_cast<uint32_t>(p_.k);
      ahead_[i] = {0, 0x88};
      if (is_real)
        ahead_[i].scale = ReadAt<uint16_t>(scales_ + group * scales.stride);
      if (is_real && zeros.data)
        ahead_[i].zeros = ReadAt<uint8_t>(zeros_ + group * zeros.stride);
    }
    column_ += plan_.turn * kNibbleDepth;
  }

  template <int kMTiles>
  INFINI_OPS_INLINE void MultiplyChunk(uint32_t stage, int column,
                                       const uint32_t (&groups)[4],
                                       const InputRows<kMTiles>& inputs,
                                       Accumulators<kMTiles>& sums) const {
    uint32_t words[4], a[kPanels][2][4];
    vendor::LoadMatrices(words, At(Lane()) + stage + column / 2);
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int row = i / 4, pair = i % 4;
      a[row / 2][pair / 2][pair % 2 * 2 + row % 2] =
          vendor::ScaledDifferences<T>(
              vendor::MaskAndSet(words[row] >> 4 * pair, 0x000F000F,
                                 kBase * 0x10001),
              groups[row]);
    }
#pragma unroll
    for (int m_tile = 0; m_tile < kMTiles; ++m_tile) {
      const uint4 x =
          vendor::LoadShared(inputs[m_tile] + stage + column * sizeof(T));
#pragma unroll
      for (int i = 0; i < 2 * kPanels; ++i) {
        const int mma = i / kPanels, panel = i % kPanels;
        const uint32_t low = mma ? x.y : x.x, high = mma ? x.w : x.z;
        vendor::Mma<T>(sums[panel][m_tile], a[panel][mma],
                       __byte_perm(low, high, 0x5410),
                       __byte_perm(low, high, 0x7632));
      }
    }
  }

  const GroupedGemm& p_;
  const char *scales_, *zeros_;
  uint32_t column_, zero_shift_;
  struct {
    uint32_t scale, zeros;
  } ahead_[kSpans];
};

}  // namespace infini::ops::gpu::streaming

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_WEIGHTS_CUH_
