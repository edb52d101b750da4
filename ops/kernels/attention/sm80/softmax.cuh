// The online softmax of a warp's 16 rows, on the registers that tensor cores
// leave their sums in.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SOFTMAX_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SOFTMAX_CUH_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

// A thread's part of 16 rows. Four lanes share an upper row and a lower one.
template <int kColumns>
struct Fragment {
  static constexpr int kCount = kColumns / 2;

  // Value i is in the row `RowOf(HalfOf(i))`, at `ColumnOf(i) + FirstColumn()`.
  static constexpr int HalfOf(int i) { return i / 2 % 2; }
  static constexpr int ColumnOf(int i) { return i / 4 * 8 + i % 2; }
  static INFINI_OPS_INLINE int RowOf(int half) { return half * 8 + Lane() / 4; }
  static INFINI_OPS_INLINE int FirstColumn() { return Lane() % 4 * 2; }

  INFINI_OPS_INLINE float* From(int column) { return values + column / 2; }

  INFINI_OPS_INLINE void Scale(const float (&factors)[2]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] *= factors[HalfOf(i)];
  }

  // Rounds each 16 columns to the left operand of a product.
  template <class T>
  INFINI_OPS_INLINE void Round(uint32_t (&to)[kColumns / 16][4]) const {
#pragma unroll
    for (int i = 0; i < kCount; i += 2)
      to[i / 8][i / 2 % 4] = vendor::RoundPair<T>(values[i], values[i + 1]);
  }

  float values[kCount];
};

// The log2 of a row's largest weight. With a largest of 1, float16 would round
// all below 2^-25 to zero, and a long row may have enough of those to count.
template <class T>
inline constexpr int kTopExponent = std::is_same_v<T, vendor::Float16> ? 15 : 0;

// What is taken from a row's scores before 2 is raised to them.
INFINI_OPS_INLINE float OffsetFor(float largest) {
  return largest == -INFINITY ? 0 : largest;
}

// What a row's sums are multiplied by at the end. With no key they stay zero.
INFINI_OPS_INLINE float InverseOf(float total) {
  return total == 0 ? 0 : Divide(1.0f, total);
}

template <class T>
INFINI_OPS_INLINE void StoreLse(const Problem& problem, const Tile& tile,
                                int row, float largest, float total) {
  if (!problem.lse || row >= tile.rows) return;
  // Each term sheds the top exponent by itself, or the sum would cancel.
  constexpr float kInverseTop = 1.0f / (1 << kTopExponent<T>);
  *reinterpret_cast<float*>(problem.RowIn(problem.lse, tile, row)) =
      (largest + kTopExponent<T> + log2f(total * kInverseTop)) *
      static_cast<float>(1 / kLog2E);
}

class OnlineSoftmax {
 public:
  // For the rows of `tile` from `first_row`. Those past its last repeat that
  // one's keys, so that they cause no masking of their own.
  INFINI_OPS_INLINE void Begin(const Problem& problem, const Tile& tile,
                               int first_row) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row + Fragment<8>::RowOf(half);
      const auto [query, head] = problem.RowOf(tile, min(row, tile.rows - 1));
      const KeyRange visible = problem.Visible(tile.sequence, query);
      begin_[half] = visible.begin;
      end_[half] = visible.end;
      diagonal_[half] = problem.Diagonal(tile.sequence, query);
      slope_[half] = 0;
      if (problem.slopes) {
        slope_[half] = static_cast<float>(kLog2E) *
                       *reinterpret_cast<const float*>(
                           problem.slopes.At(tile.index, 0, head));
      }
      largest_[half] = -INFINITY;
      total_[half] = 0;
    }
  }

  // Turns the products with the keys from `first_key` into weights that suit
  // `T`. The sums of earlier weights are then to be multiplied by `shrink`.
  template <class T, int kKeys>
  INFINI_OPS_INLINE void Weigh(const Problem& problem, int first_key,
                               Fragment<kKeys>& scores, float (&shrink)[2]) {
    const bool hides_some =
        vendor::AnyLane(first_key < begin_[1] || first_key + kKeys > end_[0]);
    if (__builtin_expect(hides_some || !problem.is_plain, false)) {
      if (!problem.is_plain) Adjust(problem, first_key, scores);
      if (hides_some) Mask(first_key, scores);
    }

    const float scale = problem.is_plain ? problem.log2_scale : 1;
    float offsets[2], factors[2] = {scale, scale};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float own = Reduce(scores, half, Larger());
      float largest = AcrossLanes<4>(own, Larger()) * scale;
      // Rounded up, so that no weight passes the top beside a huge score.
      if constexpr (kTopExponent<T> > 0)
        largest = __fadd_ru(largest, -kTopExponent<T>);
      largest = Maximum(largest_[half], largest);
      offsets[half] = OffsetFor(largest);
      shrink[half] = vendor::Exp2(largest_[half] - offsets[half]);
      largest_[half] = largest;
    }
    const bool has_huge =
        vendor::AnyLane(IsHuge(offsets[0]) || IsHuge(offsets[1]));
    if (__builtin_expect(has_huge, false))
      ScaleHugeRows(offsets, factors, scores);
#pragma unroll
    for (int i = 0; i < scores.kCount; ++i) {
      const int half = scores.HalfOf(i);
      scores.values[i] =
          vendor::Exp2(MulAdd(scores.values[i], factors[half], -offsets[half]));
    }
#pragma unroll
    for (int half = 0; half < 2; ++half)
      total_[half] =
          MulAdd(total_[half], shrink[half], Reduce(scores, half, Plus()));
  }

  // A row's largest score less the top exponent, and the sum of its weights.
  // All lanes ask for the second.
  INFINI_OPS_INLINE float largest(int half) const { return largest_[half]; }
  INFINI_OPS_INLINE float Total(int half) const {
    return AcrossLanes<4>(total_[half], Plus());
  }

  // Writes the rows' results, by way of the same rows of `staging`.
  template <class T, int kRows, int kSize>
  INFINI_OPS_INLINE void Finish(const Problem& problem, const Tile& tile,
                                int first_row, const Fragment<kSize>& sums,
                                SharedRows<kRows, kSize>& staging) const {
    float inverses[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float total = Total(half);
      inverses[half] = InverseOf(total);
      if (sums.FirstColumn() == 0)
        StoreLse<T>(problem, tile, first_row + sums.RowOf(half), largest_[half],
                    total);
    }
#pragma unroll
    for (int i = 0; i < sums.kCount; i += 2) {
      const int half = sums.HalfOf(i);
      staging.Store(vendor::RoundPair<T>(sums.values[i] * inverses[half],
                                         sums.values[i + 1] * inverses[half]),
                    first_row + 8 * half, sums.ColumnOf(i));
    }
    __syncwarp();
    staging.template Scatter<kMmaRows>(
        first_row, problem.RowIn(problem.out, tile, first_row + Lane()),
        problem.value_size);
  }

 private:
  // Over a thread's values in one row, in two chains that hide each other's
  // latency.
  template <int kKeys, class Combine>
  static INFINI_OPS_INLINE float Reduce(const Fragment<kKeys>& scores, int half,
                                        Combine combine) {
    float even = scores.values[2 * half], odd = scores.values[2 * half + 1];
#pragma unroll
    for (int i = 4 + 2 * half; i < scores.kCount; i += 4) {
      even = combine(even, scores.values[i]);
      odd = combine(odd, scores.values[i + 1]);
    }
    return combine(even, odd);
  }

  template <int kKeys>
  INFINI_OPS_INLINE void Adjust(const Problem& problem, int first_key,
                                Fragment<kKeys>& scores) const {
    if (problem.log2_softcap > 0) {
#pragma unroll
      for (float& score : scores.values)
        score =
            problem.log2_softcap * tanhf(score * problem.scale_over_softcap);
    } else {
      scores.Scale({problem.log2_scale, problem.log2_scale});
    }
    if (!problem.slopes) return;
    const int key = first_key + scores.FirstColumn();
    const float ahead[2] = {static_cast<float>(diagonal_[0] - key),
                            static_cast<float>(diagonal_[1] - key)};
#pragma unroll
    for (int i = 0; i < scores.kCount; ++i) {
      const int half = scores.HalfOf(i);
      scores.values[i] =
          MulAdd(-slope_[half], Abs(ahead[half] - scores.ColumnOf(i)),
                 scores.values[i]);
    }
  }

  template <int kKeys>
  INFINI_OPS_INLINE void Mask(int first_key, Fragment<kKeys>& scores) const {
    const int key = first_key + scores.FirstColumn();
#pragma unroll
    for (int i = 0; i < scores.kCount; ++i) {
      const int half = scores.HalfOf(i), column = scores.ColumnOf(i);
      if (column < begin_[half] - key || column >= end_[half] - key)
        scores.values[i] = -INFINITY;
    }
  }

  // The largest score is rounded, and a fused multiplication is not. What they
  // differ by grows with the score, until 2 to its power would overflow.
  static INFINI_OPS_INLINE bool IsHuge(float offset) {
    return Abs(offset) > 0x1p12f;
  }

  template <int kKeys>
  static INFINI_OPS_INLINE void ScaleHugeRows(const float (&offsets)[2],
                                              float (&factors)[2],
                                              Fragment<kKeys>& scores) {
    float early[2] = {1, 1};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (!IsHuge(offsets[half])) continue;
      early[half] = factors[half];
      factors[half] = 1;
    }
    scores.Scale(early);
  }

  // For the upper row and the lower.
  int begin_[2];
  int end_[2];
  int diagonal_[2];
  float slope_[2];
  float largest_[2];
  float total_[2];  // Of this thread's weights.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SOFTMAX_CUH_
