// The partial results of split-KV attention, and their merge.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SPLIT_KV_MERGE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SPLIT_KV_MERGE_CUH_

#include <cmath>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/softmax.cuh"

namespace infini::ops::gpu {

// The softmax of 16 rows, before its division.
template <int kSize>
struct alignas(16) Partial {
  INFINI_OPS_INLINE void Set(const OnlineSoftmax& softmax,
                             const Fragment<kSize>& from) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float total = softmax.Total(half);
      if (from.FirstColumn() > 0) continue;
      largest[from.RowOf(half)] = softmax.largest(half);
      totals[from.RowOf(half)] = total;
    }
#pragma unroll
    for (int i = 0; i < from.kCount; i += 2) {
      float* pair = &sums[from.RowOf(from.HalfOf(i))]
                         [from.ColumnOf(i) + from.FirstColumn()];
      *reinterpret_cast<float2*>(pair) = {from.values[i], from.values[i + 1]};
    }
  }

  float sums[kMmaRows][kSize + 8];  // The 8 spreads the banks.
  float largest[kMmaRows];
  float totals[kMmaRows];
};

// One row of several partials, which a warp adds up in their order.
template <int kSize>
class MergedRow {
 public:
  INFINI_OPS_INLINE MergedRow(const Partial<kSize>& from, int row)
      : largest_(from.largest[row]), total_(from.totals[row]) {
    Load(from, row, sums_);
  }

  // Adds `part(0)` to `part(count - 1)`. They are loaded `kAtOnce` at a time, a
  // power of 2, and a lane works out the weight of each.
  template <int kAtOnce, class Part>
  INFINI_OPS_INLINE void Merge(int row, int count, Part part) {
    for (int first = 0; first < count; first += kAtOnce) {
      const int own = first + Lane() % kAtOnce;
      const float own_largest =
          own < count ? part(own).largest[row] : -INFINITY;
      const float own_total = own < count ? part(own).totals[row] : 0;
      float4 sums[kAtOnce][kQuads] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        if (first + i < count) Load(part(first + i), row, sums[i]);

      Raise(Maximum(largest_, AcrossLanes<kAtOnce>(own_largest, Larger())));
      const float weight = vendor::Exp2(own_largest - OffsetFor(largest_));
      total_ += AcrossLanes<kAtOnce>(weight * own_total, Plus());
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        Add(vendor::Shuffle(weight, i), sums[i]);
    }
  }

  INFINI_OPS_INLINE void Store(Partial<kSize>& to, int row) const {
    if (Lane() == 0) {
      to.largest[row] = largest_;
      to.totals[row] = total_;
    }
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      if (ColumnOf(i) < kSize)
        *reinterpret_cast<float4*>(&to.sums[row][ColumnOf(i)]) = sums_[i];
    }
  }

  // Writes the row's results.
  template <class T>
  INFINI_OPS_INLINE void Finish(const Problem& problem, const Tile& tile,
                                int row) const {
    if (Lane() == 0) StoreLse<T>(problem, tile, row, largest_, total_);
    T* out = reinterpret_cast<T*>(problem.RowIn(problem.out, tile, row));
    const float inverse = InverseOf(total_);
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      if (ColumnOf(i) >= problem.value_size) break;
      const auto [x, y, z, w] = sums_[i];
      *reinterpret_cast<uint2*>(out + ColumnOf(i)) = {
          vendor::RoundPair<T>(x * inverse, y * inverse),
          vendor::RoundPair<T>(z * inverse, w * inverse)};
    }
  }

 private:
  // A lane has four neighbouring columns of each 128.
  static constexpr int kQuads = DivideUp(kSize, 128);
  static INFINI_OPS_INLINE unsigned ColumnOf(int quad) {
    return quad * 128 + Lane() * 4;
  }

  static INFINI_OPS_INLINE void Load(const Partial<kSize>& from, int row,
                                     float4 (&to)[kQuads]) {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      if (ColumnOf(i) < kSize)
        to[i] = *reinterpret_cast<const float4*>(&from.sums[row][ColumnOf(i)]);
    }
  }

  INFINI_OPS_INLINE void Raise(float largest) {
    const float shrink = vendor::Exp2(largest_ - OffsetFor(largest));
    largest_ = largest;
    total_ *= shrink;
#pragma unroll
    for (float4& sum : sums_)
      sum = {sum.x * shrink, sum.y * shrink, sum.z * shrink, sum.w * shrink};
  }

  INFINI_OPS_INLINE void Add(float weight, const float4 (&sums)[kQuads]) {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const float4 a = sums[i], b = sums_[i];
      sums_[i] = {MulAdd(weight, a.x, b.x), MulAdd(weight, a.y, b.y),
                  MulAdd(weight, a.z, b.z), MulAdd(weight, a.w, b.w)};
    }
  }

  float largest_;
  float total_;
  float4 sums_[kQuads] = {};
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SPLIT_KV_MERGE_CUH_
