// A few rows times a panel of packed weights, which are decoded in registers.

// No include guard: it is read once per instruction set.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "ops/kernels/grouped_gemm/cpu/read_ahead.h"
#include "ops/kernels/packed_weight/cpu/decoder-inl.h"
#include "platforms/cpu/dot-inl.h"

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

// Adds the dot product of each lane's two int16.
HWY_INLINE Vector<int32_t> DotPairs(Vector<int32_t> a, Vector<int32_t> b,
                                    Vector<int32_t> sum) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return Int16Dot::MulAdd(a, b, sum);
#endif
}

// Calls `visit(chunk, pair, place)` for a group whose place along K is `first`.
template <int kLayout, class Visit>
HWY_INLINE void ForEachPair(int group, int64_t first, ReadAhead& ahead,
                            Visit visit) {
  constexpr WeightLayout kL = layouts::kAll[kLayout];
  constexpr int kGroup = kL.group;
  constexpr int kPairs = std::min(kGroup, kChunk) / 2;
  const int start = group * kGroup;
  for (int chunk = 0; chunk < DivideUp(kGroup, kChunk); ++chunk) {
    // This runs once for each vector of rows.
    ahead.Advance(
        DivideUp(2 * kPairs * kLanes<float> * kL.row_bytes(), kL.depth));
    HWY_UNROLL(16)
    for (int i = 0; i < kPairs; ++i)
      visit(start / kChunk + chunk, start % kChunk / 2 + i,
            first + chunk * kChunk + 2 * i);
  }
}

// These two add one group's products to `totals`.
template <int kLayout, int kRows>
HWY_INLINE void AddIntegers(const TileDecoder<kLayout>& tile, int group,
                            const InputRow* rows, int64_t first,
                            ReadAhead& ahead, Vector<float> (&totals)[kRows]) {
  constexpr WeightLayout kL = layouts::kAll[kLayout];
  constexpr int kChains = kDotRows / kRows;  // They hide each other's latency.
  const Tag<float> floats;
  const Tag<int32_t> ints;
  const int64_t index = static_cast<uint64_t>(first) / kL.group;
  Vector<int32_t> sums[kDotRows];
  HWY_UNROLL(4)
  for (int i = 0; i < kDotRows; ++i) {
    sums[i] = i >= kRows || kL.offset == Offset::kMinimum
                  ? hn::Zero(ints)
                  : tile.Zeros() * hn::Set(ints, -rows[i].sums[index]);
  }
  ForEachPair<kLayout>(
      group, first, ahead,
      [&](int chunk, int pair, int64_t place) INFINI_OPS_INLINE_LAMBDA {
        const auto weights = tile.Pairs(chunk, pair);
        HWY_UNROLL(4)
        for (int i = 0; i < kRows; ++i) {
          int32_t inputs;
          std::memcpy(&inputs, rows[i].integers + place, sizeof(inputs));
          auto& sum = sums[pair % kChains * kRows + i];
          sum = DotPairs(weights, hn::Set(ints, inputs), sum);
        }
      });
  HWY_UNROLL(4)
  for (int i = kRows; i < kDotRows; ++i) sums[i % kRows] += sums[i];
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
}

template <int kLayout, int kRows>
HWY_INLINE void AddFloat8(const TileDecoder<kLayout>& tile, int group,
                          const InputRow* rows, int64_t first, ReadAhead& ahead,
                          Vector<float> (&totals)[kRows]) {
  const Tag<float> floats;
  Vector<float> lows[kRows], highs[kRows];
  HWY_UNROLL(4)
  for (int i = 0; i < kRows; ++i) lows[i] = highs[i] = hn::Zero(floats);
  ForEachPair<kLayout>(
      group, first, ahead,
      [&](int chunk, int pair, int64_t place) INFINI_OPS_INLINE_LAMBDA {
        Vector<float> low, high;
        tile.Float8Pairs(chunk, pair, low, high);
        HWY_UNROLL(4)
        for (int i = 0; i < kRows; ++i) {
          double both;
          std::memcpy(&both, rows[i].floats + place, sizeof(both));
          const auto inputs = hn::BitCast(floats, hn::Set(Tag<double>(), both));
          lows[i] = hn::MulAdd(low, inputs, lows[i]);
          highs[i] = hn::MulAdd(high, inputs, highs[i]);
        }
      });
  HWY_UNROLL(4)
  for (int i = 0; i < kRows; ++i) {
    const auto sum = hn::ConcatEven(floats, highs[i], lows[i]) +
                     hn::ConcatOdd(floats, highs[i], lows[i]);
    totals[i] = hn::MulAdd(sum, tile.Scales(group), totals[i]);
  }
}

// Adds a panel's dot products to 16 `sums` of each row.
template <int kLayout, int kRows>
HWY_NOINLINE void DotPanel(const char* tile, int64_t tiles,
                           const InputRow* inputs, float* sums,
                           int64_t stride) {
  constexpr WeightLayout kL = layouts::kAll[kLayout];
  ReadAhead ahead(tile);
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
        for (int part = 0; part < kL.groups() / kTogether; ++part) {
          HWY_UNROLL(2)
          for (int i = 0; i < kTogether; ++i) {
            const int group = part * kTogether + i;
            const int64_t place = first + group * kL.group;
            if constexpr (TileDecoder<kLayout>::kHasIntegers) {
              AddIntegers<kLayout>({tile, lane}, group, rows, place, ahead,
                                   totals);
            } else {
              AddFloat8<kLayout>({tile, lane}, group, rows, place, ahead,
                                 totals);
            }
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
