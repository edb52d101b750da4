// The inner loops of GEMV and skinny GEMM. They read the large matrix once,
// unpacked, and so run at the memory's bandwidth.

#if defined(INFINI_OPS_PLATFORMS_CPU_SKINNY_GEMM_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_PLATFORMS_CPU_SKINNY_GEMM_INL_H_
#undef INFINI_OPS_PLATFORMS_CPU_SKINNY_GEMM_INL_H_
#else
#define INFINI_OPS_PLATFORMS_CPU_SKINNY_GEMM_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "platforms/cpu/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace infini::ops::cpu::HWY_NAMESPACE {

// Above this many rows, panels are faster.
inline constexpr int64_t kSkinnyRows = 8;

// On AMX, a panel is faster from fewer rows on.
template <class Dot>
int64_t MostSkinnyRows() {
  return UsesAmx<Dot>() ? kSkinnyRows / 2 : kSkinnyRows;
}

// The matrix is taken this many lines at a time.
inline constexpr int kLines = 4;

template <class T>
using LineGroup = std::array<const T*, kLines>;

// Rows of contiguous elements.
template <class T>
struct Rows {
  T* operator[](int64_t row) const {
    using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(first) + row * stride);
  }
  Rows From(int64_t row, int64_t column = 0) const {
    return {(*this)[row] + column, stride};
  }

  T* first;
  int64_t stride;  // In bytes.
};

// Stores the sum of each vector's lanes.
template <class V, class Sum>
HWY_INLINE void StoreTotals(const V (&vectors)[kLines], Sum* totals) {
  const Tag<Sum> tag;
  const auto halve = [&](V low, V high) HWY_ATTR {
    return hn::ConcatEven(tag, high, low) + hn::ConcatOdd(tag, high, low);
  };
  V first = halve(vectors[0], vectors[1]);
  const V second = halve(vectors[2], vectors[3]);
  if constexpr (kLanes<Sum> < kLines) {
    hn::StoreU(first, tag, totals);
    hn::StoreU(second, tag, totals + kLanes<Sum>);
  } else {
    first = halve(first, second);
    for (size_t lanes = kLanes<Sum>; lanes > kLines; lanes /= 2)
      first = halve(first, first);
    const hn::CappedTag<Sum, kLines> few;
    hn::StoreU(hn::ResizeBitCast(few, first), few, totals);
  }
}

template <class Dot, int kRows, class T = typename Dot::T>
HWY_NOINLINE void DotTile(Rows<const T> rows, const LineGroup<T>& lines,
                          const LineGroup<T>& next, int64_t length,
                          Rows<typename Dot::Sum> sums) {
  using V = typename Dot::V;
  V tile[kRows][kLines];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kLines; ++i)
    tile[i / kLines][i % kLines] = hn::Zero(hn::DFromV<V>());
  ForEachVector<Dot::kPerVector>(
      length, [&](int64_t offset, int64_t count) INFINI_OPS_INLINE_LAMBDA {
        V words[kRows];
        HWY_UNROLL(4)
        for (int i = 0; i < kRows; ++i)
          words[i] = Dot::LoadWords(rows[i] + offset, count);
        HWY_UNROLL(4)
        for (int j = 0; j < kLines; ++j) {
          __builtin_prefetch(next[j] + offset, 0, 2);
          const V line = Dot::LoadWords(lines[j] + offset, count);
          HWY_UNROLL(4)
          for (int i = 0; i < kRows; ++i)
            tile[i][j] = Dot::MulAdd(line, words[i], tile[i][j]);
        }
      });
  HWY_UNROLL(4)
  for (int i = 0; i < kRows; ++i) StoreTotals(tile[i], sums[i]);
}

// Sets `sums[i][j]` to the dot product of `rows[i]` and `lines[j]`, and asks
// the cache for the `next` lines meanwhile. The lines are MulAdd's `a`.
template <class Dot, class T = typename Dot::T>
HWY_INLINE void DotLines(Rows<const T> rows, int64_t row_count,
                         const LineGroup<T>& lines, const LineGroup<T>& next,
                         int64_t length, Rows<typename Dot::Sum> sums) {
  for (int64_t i = 0; i < row_count; i += kTileVectors) {
    VisitCount<kTileVectors>(row_count - i, [&](auto count) HWY_ATTR {
      DotTile<Dot, count()>(rows.From(i), lines, next, length, sums.From(i));
    });
  }
}

template <int kRows, int kCount, class T, class Sum>
HWY_NOINLINE void AddTile(Rows<const Sum> weights, const T* const* lines,
                          const T* const* next, int64_t length,
                          Rows<Sum> sums) {
  const Tag<T> tag;
  Vector<T> tile[kRows][kCount];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kCount; ++i)
    tile[i / kCount][i % kCount] =
        hn::Set(tag, weights[i / kCount][i % kCount]);
  ForEachVector<kLanes<T>>(
      length, [&](int64_t offset, int64_t count) INFINI_OPS_INLINE_LAMBDA {
        Vector<T> values[kCount];
        HWY_UNROLL(4)
        for (int j = 0; j < kCount; ++j) {
          __builtin_prefetch(next[j] + offset, 0, 2);
          values[j] = Load(lines[j] + offset, count);
        }
        HWY_UNROLL(4)
        for (int i = 0; i < kRows; ++i) {
          Vector<T> sum = hn::LoadU(tag, sums[i] + offset);
          HWY_UNROLL(4)
          for (int j = 0; j < kCount; ++j)
            sum = hn::MulAdd(tile[i][j], values[j], sum);
          hn::StoreU(sum, tag, sums[i] + offset);
        }
      });
}

// Adds `weights[i][j]` times `lines[j]` to `sums[i]`, for the first
// `line_count` lines. The sums have room for whole vectors.
template <class T, class Sum>
HWY_INLINE void AddLines(Rows<const Sum> weights, int64_t row_count,
                         const LineGroup<T>& lines, int64_t line_count,
                         const LineGroup<T>& next, int64_t length,
                         Rows<Sum> sums) {
  for (int64_t i = 0; i < row_count; i += kTileVectors) {
    VisitCount<kTileVectors>(row_count - i, [&](auto count) HWY_ATTR {
      if (line_count == kLines) {
        return AddTile<count(), kLines>(weights.From(i), &lines[0], &next[0],
                                        length, sums.From(i));
      }
      for (int j = 0; j < line_count; ++j) {
        AddTile<count(), 1>(weights.From(i, j), &lines[j], &next[j], length,
                            sums.From(i));
      }
    });
  }
}

}  // namespace infini::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // INFINI_OPS_PLATFORMS_CPU_SKINNY_GEMM_INL_H_
