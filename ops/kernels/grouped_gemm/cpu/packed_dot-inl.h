// A few rows times a panel of packed weights, which are decoded in registers.

// No include guard: it is read once per instruction set.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "ops/kernels/packed_weight/cpu/decoder-inl.h"
#include "platforms/cpu/cache.h"

INFINI_OPS_BEGIN_KERNEL

constexpr int kDotRows = 4;

// A row's inputs, as floats and for integer dot products.
struct InputRow {
  float* floats;
  int16_t* integers;
  float* steps;   // Of each group: what an integer counts.
  int32_t* sums;  // Of each group's integers.
};

// A group's step is the power of two that brings its largest size into
// [2^14, 2^15). It is NaN if an input is not finite.
HWY_NOINLINE void QuantizeRow(const InputRow& row, int64_t k, int group) {
  const Tag<float> floats;
  const Tag<int32_t> ints;
  const hn::Rebind<int16_t, Tag<float>> shorts;
  for (int64_t first = 0, index = 0; first < k; first += group, ++index) {
    auto sizes = hn::Set(ints, 15 << 23);
    for (int i = 0; i < group; i += kLanes<float>)
      sizes = hn::Max(
          sizes,
          hn::BitCast(ints, hn::Abs(hn::Load(floats, row.floats + first + i))));
    const int32_t exponent = hn::ReduceMax(ints, sizes) >> 23;
    const auto inverse =
        hn::Set(floats, BitCast<float>((268 - exponent) << 23));
    auto sum = hn::Zero(ints);
    for (int i = 0; i < group; i += kLanes<float>) {
      const auto narrow = hn::DemoteTo(
          shorts,
          hn::NearestInt(hn::Load(floats, row.floats + first + i) * inverse));
      hn::Store(narrow, shorts, row.integers + first + i);
      sum += hn::PromoteTo(ints, narrow);
    }
    row.steps[index] =
        exponent == 255 ? NAN : BitCast<float>((exponent - 14) << 23);
    row.sums[index] = hn::ReduceSum(ints, sum);
  }
}

// Adds one group's products to `totals`. `first` is its place along K.
template <int kLayout, int kRows>
HWY_INLINE void AddGroup(const TileDecoder<kLayout>& tile, int group,
                         const InputRow* rows, int64_t first,
                         Vector<float> (&totals)[kRows]) {
  constexpr WeightLayout kL = TileDecoder<kLayout>::kLayout;
  constexpr int kPairs = std::min(kL.group, kChunk) / 2;  // Of a chunk.
  const Tag<float> floats;
  const Tag<int32_t> ints;
  const Tag<int16_t> shorts;
  const auto for_each_pair = [&](auto visit) INFINI_OPS_INLINE_LAMBDA {
    const int start = group * kL.group;
    for (int chunk = 0; chunk < DivideUp(kL.group, kChunk); ++chunk) {
      HWY_UNROLL(16)
      for (int i = 0; i < kPairs; ++i)
        visit(start / kChunk + chunk, start % kChunk / 2 + i,
              first + chunk * kChunk + 2 * i);
    }
  };
  if constexpr (TileDecoder<kLayout>::kHasIntegers) {
    const int64_t index = static_cast<uint64_t>(first) / kL.group;
    Vector<int32_t> sums[kRows];
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) {
      sums[i] = kL.offset == Offset::kMinimum
                    ? hn::Zero(ints)
                    : tile.Zeros() * hn::Set(ints, -rows[i].sums[index]);
    }
    for_each_pair(
        [&](int chunk, int pair, int64_t place) INFINI_OPS_INLINE_LAMBDA {
          const auto weights = hn::BitCast(shorts, tile.Pairs(chunk, pair));
          HWY_UNROLL(4)
          for (int i = 0; i < kRows; ++i) {
            int32_t inputs;
            std::memcpy(&inputs, rows[i].integers + place, sizeof(inputs));
            sums[i] += hn::WidenMulPairwiseAdd(
                ints, weights, hn::BitCast(shorts, hn::Set(ints, inputs)));
          }
        });
    const auto scales = tile.Scales(group);
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) {
      auto sum = hn::ConvertTo(floats, sums[i]) * scales;
      if constexpr (kL.offset == Offset::kMinimum)
        sum = hn::NegMulAdd(tile.Minimums(group),
                            hn::Set(floats, rows[i].sums[index]), sum);
      totals[i] =
          hn::MulAdd(sum, hn::Set(floats, rows[i].steps[index]), totals[i]);
    }
  } else {
    Vector<float> sums[kRows][2];
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i) sums[i][0] = sums[i][1] = hn::Zero(floats);
    for_each_pair([&](int chunk, int pair,
                      int64_t place) INFINI_OPS_INLINE_LAMBDA {
      Vector<float> weights[2];
      tile.Numbers(chunk, pair, weights[0], weights[1]);
      HWY_UNROLL(8)
      for (int n = 0; n < 2 * kRows; ++n) {
        const int i = n / 2, j = n % 2;
        sums[i][j] = hn::MulAdd(
            weights[j], hn::Set(floats, rows[i].floats[place + j]), sums[i][j]);
      }
    });
    HWY_UNROLL(4)
    for (int i = 0; i < kRows; ++i)
      totals[i] =
          hn::MulAdd(sums[i][0] + sums[i][1], tile.Scales(group), totals[i]);
  }
}

// Adds a panel's dot products to 16 `sums` of each row.
template <int kLayout, int kRows>
HWY_NOINLINE void DotPanel(const char* tile, int64_t tiles,
                           const InputRow* inputs, float* sums,
                           int64_t stride) {
  constexpr WeightLayout kL = layouts::kAll[kLayout];
  constexpr int kAhead = 4096;
  const Tag<float> floats;
  InputRow rows[kRows];
  std::copy_n(inputs, kRows, rows);
  for (int64_t first = 0; first < tiles * kL.depth;
       first += kL.depth, tile += kL.tile_bytes()) {
    for (int lane = 0; lane < kPanelRows; lane += kLanes<float>) {
      Vector<float> totals[kRows];
      HWY_UNROLL(4)
      for (int i = 0; i < kRows; ++i)
        totals[i] = hn::Load(floats, sums + i * stride + lane);
      if constexpr (kL.codes == Codes::kFloat32) {
        const auto weights = Load(reinterpret_cast<const float*>(tile) + lane);
        for (int i = 0; i < kRows; ++i)
          totals[i] = hn::MulAdd(
              weights, hn::Set(floats, rows[i].floats[first]), totals[i]);
      } else {
        // The groups of a chunk are unrolled, so that its shifts are constants.
        constexpr int kTogether = DivideUp(kChunk, kL.group);
        constexpr int kBytes =
            DivideUp(kL.tile_bytes(), kL.groups() / kTogether);
        for (int part = 0; part < kL.groups() / kTogether; ++part) {
          if (lane == 0) PrefetchRun(tile + kAhead + part * kBytes, kBytes);
          HWY_UNROLL(2)
          for (int i = 0; i < kTogether; ++i) {
            const int group = part * kTogether + i;
            AddGroup<kLayout>({tile, lane}, group, rows,
                              first + group * kL.group, totals);
          }
        }
      }
      HWY_UNROLL(4)
      for (int i = 0; i < kRows; ++i)
        hn::Store(totals[i], floats, sums + i * stride + lane);
    }
  }
}

INFINI_OPS_END_KERNEL
