// GEMV and skinny GEMM, as in decoding. Each task has a range of N.

// No include guard: gemm.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "platforms/cpu/skinny_gemm-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

// Lines `index` and on of `count`, `step` apart. The last stands in for those
// past the end.
template <class T>
LineGroup<T> GroupAt(Rows<const T> lines, int64_t count, int64_t index,
                     int64_t step = 1) {
  LineGroup<T> group;
  for (int i = 0; i < kLines; ++i)
    group[i] = lines[std::min(index + i * step, count - 1)];
  return group;
}

template <class T>
Rows<const T> RowsAt(const char* first, int64_t stride) {
  return {reinterpret_cast<const T*>(first), stride};
}

// Calls `sum(batch, column, count, sums)` for ranges of columns, and writes the
// sums that it leaves. As many rows again follow them, for its own use. The
// ranges are few, since memory is fastest in long runs.
template <DataType kDtype, class Function>
Status ForEachRange(const GemmProblem& gemm, Function sum) {
  using Sum = typename WideningDot<kDtype>::Sum;
  constexpr int64_t kMostColumns = 8192;
  const int64_t wanted =
      RoundUp(DivideUp(gemm.n, kMostColumns), DivideUp(TeamSize(), gemm.batch));
  const int64_t width =
      RoundUp(DivideUp(gemm.n, wanted), kCacheLine / sizeof(float));
  const int64_t ranges = DivideUp(gemm.n, width);
  const int64_t stride = width * sizeof(Sum) + kCacheLine;
  return RunTasks(
      gemm.batch * ranges, 1.0 * gemm.batch * gemm.n * (gemm.k / 4 + 1),
      2 * gemm.m * stride, [&](int64_t task, Arena arena) HWY_ATTR {
        const int64_t batch = task / ranges, column = task % ranges * width;
        const int64_t count = std::min(width, gemm.n - column);
        const Rows<Sum> sums{arena.Take<Sum>(2 * gemm.m * stride / sizeof(Sum)),
                             stride};
        sum(batch, column, count, sums);
        Epilogue<kDtype>(gemm, {batch, 0, column, gemm.m, count}, sums);
      });
}

// Their inputs stay in the L2 cache while the columns pass.
constexpr int64_t kMostDotRows = 32;

// For an `a` and a `b` that are contiguous along K, as a layer's are.
template <class Dot, class T = typename Dot::T, class Sum = typename Dot::Sum>
Status DotColumns(const GemmProblem& gemm) {
  return ForEachRange<Dot::kInMemory>(gemm, [&](int64_t batch, int64_t column,
                                                int64_t count,
                                                Rows<Sum> sums) HWY_ATTR {
    const auto a = RowsAt<T>(gemm.a.At(batch, 0, 0), gemm.a.row_stride);
    const auto b = RowsAt<T>(gemm.b.At(batch, 0, column), gemm.b.column_stride);
    // A group's lines are far apart, so that the processor sees a few long
    // runs.
    const int64_t step = DivideUp(count, kLines);
    for (int64_t i = 0; i < step; ++i) {
      Sum dots[kMostDotRows][kLines];
      DotLines<Dot>(a, gemm.m, GroupAt(b, count, i, step),
                    GroupAt(b, count, i + 1, step), gemm.k,
                    {dots[0], sizeof(dots[0])});
      for (int64_t row = 0; row < gemm.m; ++row) {
        for (int j = 0; j < kLines; ++j) sums[row][i + j * step] = dots[row][j];
      }
    }
  });
}

// The same for any number of rows, of an `a` in any layout.
template <class Dot, class T = typename Dot::T>
Status DotColumnsByRows(const GemmProblem& gemm) {
  const bool copies = gemm.a.column_stride != sizeof(T);
  const int64_t bytes = copies ? kMostDotRows * gemm.k * sizeof(T) : 0;
  Scratch scratch(Scratch::kOfCall);
  const Matrices copy{scratch.Reserve(bytes), 0, gemm.k * SizeOf(gemm.dtype),
                      sizeof(T)};
  if (!copy.data) return OutOfMemory(bytes);
  for (int64_t batch = 0; batch < gemm.batch; ++batch) {
    for (int64_t top = 0; top < gemm.m; top += kMostDotRows) {
      GemmProblem part = gemm.RowsOf(batch, top, kMostDotRows);
      for (int64_t row = 0; copies && row < part.m; ++row) {
        Convert({part.a.At(0, row, 0), part.a.column_stride, gemm.dtype},
                {copy.At(0, row, 0), sizeof(T), gemm.dtype}, gemm.k);
      }
      if (copies) part.a = copy;
      INFINI_OPS_RETURN_IF_ERROR(DotColumns<Dot>(part));
    }
  }
  return {};
}

// Sets `sums` to the products over K from `start`, up to `kChunk` long.
template <int64_t kChunk, class T, class Sum>
void SumChunk(const GemmProblem& gemm, int64_t batch, Rows<const T> b,
              int64_t start, int64_t count, Rows<Sum> sums) {
  const int64_t depth = std::min(kChunk, gemm.k - start);
  std::fill_n(sums[0], gemm.m * sums.stride / sizeof(Sum), 0);
  Sum weights[kSkinnyRows][kChunk];
  for (int64_t row = 0; row < gemm.m; ++row) {
    Convert({gemm.a.At(batch, row, start), gemm.a.column_stride, gemm.dtype},
            ViewOf(weights[row]), depth);
  }
  for (int64_t i = 0; i < depth; i += kLines) {
    AddLines<T, Sum>({weights[0] + i, sizeof(weights[0])}, gemm.m,
                     GroupAt(b, gemm.k, start + i),
                     std::min<int64_t>(kLines, depth - i),
                     GroupAt(b, gemm.k, start + i + kLines), count, sums);
  }
}

// For a `b` that is contiguous along its rows. Chunks of K are summed apart,
// since one long chain of additions would round the later terms away.
template <DataType kDtype>
Status AddRows(const GemmProblem& gemm) {
  using T = Element<kDtype>;
  using Sum = typename WideningDot<kDtype>::Sum;
  return ForEachRange<kDtype>(gemm, [&](int64_t batch, int64_t column,
                                        int64_t count,
                                        Rows<Sum> sums) HWY_ATTR {
    constexpr int64_t kChunk = 256;
    const Tag<Sum> tag;
    const auto b = RowsAt<T>(gemm.b.At(batch, 0, column), gemm.b.row_stride);
    const Rows<Sum> chunk = sums.From(gemm.m);
    SumChunk<kChunk>(gemm, batch, b, 0, count, sums);
    for (int64_t start = kChunk; start < gemm.k; start += kChunk) {
      SumChunk<kChunk>(gemm, batch, b, start, count, chunk);
      for (int64_t i = 0; i < chunk[0] - sums[0]; i += kLanes<Sum>) {
        hn::Store(hn::Load(tag, sums[0] + i) + hn::Load(tag, chunk[0] + i), tag,
                  sums[0] + i);
      }
    }
  });
}

INFINI_OPS_END_KERNEL
