// The MMA GEMM's weights. Each warp moves its panel of 16 rows through
// registers to shared memory as it is, and makes operands of it there.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_WEIGHTS_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_WEIGHTS_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "ops/kernels/packed_weight/gpu/visit_layout.cuh"
#include "platforms/gpu/float8_pair.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/mma.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu::mma {

// Along K, a step is what is multiplied at once. A stage is what is loaded at
// once, and serves one or more.
inline constexpr int kStep = 64;
using StepOperands = Operand[kStep / kSide];

// Of packed weights, whole tiles that fit few registers.
constexpr int StageDepth(const WeightLayout& layout) {
  if (layout.depth == 0) return kStep;
  return layout.depth == 256 || 256 / layout.depth * layout.row_bytes() <= 160
             ? 256
             : 128;
}

template <class T>
class PlainWeights {
 public:
  using Stage = T[kSide][kStep + kPadding];

  INFINI_OPS_INLINE PlainWeights(const GroupedGemm& p, int64_t expert,
                                 int64_t first_row, int begin)
      : k_(p.k), next_(begin + Column()) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int64_t row = first_row + LineOf(i);
      rows_[i] = p.weights[expert][row < p.n ? row : 0].data;
    }
  }

  INFINI_OPS_INLINE void LoadNext() {
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      packs_[i] =
          next_ < k_ ? ReadAt<uint4>(rows_[i] + next_ * sizeof(T)) : uint4{};
    next_ += kStep;
  }

  INFINI_OPS_INLINE void Store(Stage& to) const {
#pragma unroll
    for (int i = 0; i < kEach; ++i)
      *reinterpret_cast<uint4*>(&to[LineOf(i)][Column()]) = packs_[i];
  }

  INFINI_OPS_INLINE void Decode(const Stage& stage, int, int,
                                StepOperands& operands) const {
#pragma unroll
    for (int i = 0; i < kStep / kSide; ++i) {
      operands[i] = mma::Load(
          [&](int row, int column) { return &stage[row][i * kSide + column]; });
    }
  }

 private:
  static constexpr int kRowPacks = kStep / kPackSize<T>;
  static constexpr int kEach = kSide * kRowPacks / vendor::kWarpWidth;

  static INFINI_OPS_INLINE int LineOf(int i) {
    return (i * vendor::kWarpWidth + Lane()) / kRowPacks;
  }
  static INFINI_OPS_INLINE int Column() {
    return Lane() % kRowPacks * kPackSize<T>;
  }

  const int k_;
  int next_;  // The lane's first column of the next stage.
  const char* rows_[kEach];
  uint4 packs_[kEach];
};

constexpr int StageBytes(const WeightLayout& layout) {
  return StageDepth(layout) / layout.depth * layout.tile_bytes();
}

// The factors of a row's group of packed weights.
struct Group {
  static INFINI_OPS_INLINE Group Of(const WeightLayout& layout,
                                    const GroupFactors& factors) {
    return {layout.ScaleOf(factors), layout.MinimumOf(factors),
            BitCast<float>(kBase | factors.zero)};
  }

  // Does as WeightLayout::NumberOf for a pair, with fewer instructions.
  INFINI_OPS_INLINE float2 NumbersOf(const WeightLayout& layout,
                                     uint32_t codes) const {
    if (layout.codes == Codes::kE4M3)
      return WidenFloat8Pair(codes << 8, /*is_e4m3=*/true);
    if (layout.codes == Codes::kE2M1) {  // It is a float8 with another bias.
      const float2 small = WidenFloat8Pair(
          (codes << 9 & 0x0E000E00) | (codes << 12 & 0x80008000),
          /*is_e4m3=*/false);
      return {small.x * 0x1p14f, small.y * 0x1p14f};
    }
    // As the last byte of 2^23, a code needs no conversion.
    const auto number = [&](int selector) {
      return BitCast<float>(__byte_perm(codes, kBase, selector)) - zero;
    };
    return {number(0x7650), number(0x7652)};
  }

  static constexpr uint32_t kBase = 0x4B000000;

  float scale, minimum;
  float zero;  // With 2^23 added.
};

// For the layouts from `kFirst` up to `kEnd`, whose stages have up to
// `kMostPacks`.
template <class T, int kFirst, int kEnd, int kMostPacks>
class PackedWeights {
 public:
  using Stage = uint4[kMostPacks];

  INFINI_OPS_INLINE PackedWeights(const GroupedGemm& p, int64_t expert,
                                  int64_t first_row, int begin)
      : stage_packs_(StageBytes(p.packed.layout) / kPackBytes) {
    const int first =
        begin / StageDepth(p.packed.layout) * stage_packs_ + Lane();
    const int64_t panel = (first_row < p.n ? first_row : 0) / kPanelRows;
    next_ = reinterpret_cast<const uint4*>(p.packed.TileAt(expert, panel, 0)) +
            first;
    rest_ = p.packed.tiles * p.packed.layout.tile_bytes() / kPackBytes - first;
  }

  INFINI_OPS_INLINE void LoadNext() {
    const int count = min(stage_packs_ - Lane(), rest_);
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int index = i * vendor::kWarpWidth;
      packs_[i] = index < count ? next_[index] : uint4{};
    }
    next_ += stage_packs_, rest_ -= stage_packs_;
  }

  INFINI_OPS_INLINE void Store(Stage& to) const {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int index = i * vendor::kWarpWidth + Lane();
      if (index < kMostPacks) to[index] = packs_[i];
    }
  }

  // Past the end of K, a stage's zeros decode as zeros.
  INFINI_OPS_INLINE void Decode(const Stage& stage, int layout, unsigned start,
                                StepOperands& operands) const {
    VisitLayout<kFirst, kEnd>(
        layout, [&](auto index) __attribute__((always_inline)) {
          DecodeStep<index()>(reinterpret_cast<const char*>(stage), start,
                              operands);
        });
  }

 private:
  static constexpr int kEach = DivideUp(kMostPacks, vendor::kWarpWidth);

  template <int kLayout>
  static INFINI_OPS_INLINE void DecodeStep(const char* stage, unsigned start,
                                           StepOperands& operands) {
    constexpr WeightLayout kOf = layouts::kAll[kLayout];
    static_assert(StageBytes(kOf) <= sizeof(Stage));
    const unsigned first = start % StageDepth(kOf) / kStep * kStep;
    Group groups[kLaneRows];
#pragma unroll
    for (int n = 0; n < kStep / kSide; ++n) {
      const unsigned place = first + n * kSide, column = place % kOf.depth;
      const char* const tile = stage + place / kOf.depth * kOf.tile_bytes();
      Sums weights;
#pragma unroll
      for (int i = 0; i < kLaneSize; i += 2) {
        Group& group = groups[WhichRow(i)];
        if (n * kSide % kOf.group == 0 && ColumnOf(i, /*part=*/0) == 0)
          group =
              Group::Of(kOf, kOf.FactorsOf(tile, RowOf(i), column / kOf.group));
        const auto word = [&](int bit) {
          return ReadAt<uint32_t>(
              tile + PackedWeight::OffsetOfWord(
                         RowOf(i), column / kChunk * kOf.bits + bit));
        };
        const float2 numbers = group.NumbersOf(
            kOf,
            kOf.PairOf(word, Part(), n % 2 * 2 + ColumnOf(i, /*part=*/0) / 8));
        weights[i] = MulAdd(numbers.x, group.scale, -group.minimum);
        weights[i + 1] = MulAdd(numbers.y, group.scale, -group.minimum);
      }
      operands[n] = Rounded<T>(weights);
    }
  }

  const int stage_packs_;
  const uint4* next_;  // The lane's first pack of the next stage.
  int rest_;           // The panel's packs from there on.
  uint4 packs_[kEach];
};

}  // namespace infini::ops::gpu::mma

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_MMA_WEIGHTS_CUH_
