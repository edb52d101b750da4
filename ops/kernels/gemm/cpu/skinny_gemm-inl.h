// Products with few rows, as in decoding. Each task has a range of columns.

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
Status ForEachRange(const Product& product, Function sum) {
  using Sum = typename WideningDot<kDtype>::Sum;
  constexpr int64_t kMostColumns = 8192;
  const int64_t wanted = RoundUp(DivideUp(product.columns, kMostColumns),
                                 DivideUp(TeamSize(), product.batch));
  const int64_t width =
      RoundUp(DivideUp(product.columns, wanted), kCacheLine / sizeof(float));
  const int64_t ranges = DivideUp(product.columns, width);
  const int64_t stride = width * sizeof(Sum) + kCacheLine;
  return RunTasks(
      product.batch * ranges,
      1.0 * product.batch * product.columns * (product.depth / 4 + 1),
      2 * product.rows * stride, [&](int64_t task, Arena arena) HWY_ATTR {
        const int64_t batch = task / ranges, column = task % ranges * width;
        const int64_t count = std::min(width, product.columns - column);
        const Rows<Sum> sums{
            arena.Take<Sum>(2 * product.rows * stride / sizeof(Sum)), stride};
        sum(batch, column, count, sums);
        Finish<kDtype>(product, {batch, 0, column, product.rows, count}, sums);
      });
}

// For an `a` and a `b` that are contiguous along the depth, as a layer's are.
template <class Dot, class T = typename Dot::T, class Sum = typename Dot::Sum>
Status DotColumns(const Product& product) {
  return ForEachRange<Dot::kInMemory>(
      product, [&](int64_t batch, int64_t column, int64_t count,
                   Rows<Sum> sums) HWY_ATTR {
        const auto a =
            RowsAt<T>(product.a.At(batch, 0, 0), product.a.row_stride);
        const auto b =
            RowsAt<T>(product.b.At(batch, 0, column), product.b.column_stride);
        // A group's lines are far apart, so that the processor sees a few long
        // runs.
        const int64_t step = DivideUp(count, kLines);
        for (int64_t i = 0; i < step; ++i) {
          Sum dots[kFewRows][kLines];
          DotLines<Dot>(a, product.rows, GroupAt(b, count, i, step),
                        GroupAt(b, count, i + 1, step), product.depth,
                        {dots[0], sizeof(dots[0])});
          for (int64_t row = 0; row < product.rows; ++row) {
            for (int j = 0; j < kLines; ++j)
              sums[row][i + j * step] = dots[row][j];
          }
        }
      });
}

// Sets `sums` to the products over the depth from `start`, up to `kChunk` long.
template <int64_t kChunk, class T, class Sum>
void SumChunk(const Product& product, int64_t batch, Rows<const T> b,
              int64_t start, int64_t count, Rows<Sum> sums) {
  const int64_t depth = std::min(kChunk, product.depth - start);
  std::fill_n(sums[0], product.rows * sums.stride / sizeof(Sum), 0);
  Sum weights[kFewRows][kChunk];
  for (int64_t row = 0; row < product.rows; ++row) {
    Convert({product.a.At(batch, row, start), product.a.column_stride,
             product.dtype},
            StripOf(weights[row]), depth);
  }
  for (int64_t i = 0; i < depth; i += kLines) {
    AddLines<T, Sum>({weights[0] + i, sizeof(weights[0])}, product.rows,
                     GroupAt(b, product.depth, start + i),
                     std::min<int64_t>(kLines, depth - i),
                     GroupAt(b, product.depth, start + i + kLines), count,
                     sums);
  }
}

// For a `b` that is contiguous along its rows. Chunks of the depth are summed
// apart, since one long chain of additions would round the later terms away.
template <DataType kDtype>
Status AddRows(const Product& product) {
  using T = Element<kDtype>;
  using Sum = typename WideningDot<kDtype>::Sum;
  return ForEachRange<kDtype>(
      product, [&](int64_t batch, int64_t column, int64_t count,
                   Rows<Sum> sums) HWY_ATTR {
        constexpr int64_t kChunk = 256;
        const Tag<Sum> tag;
        const auto b =
            RowsAt<T>(product.b.At(batch, 0, column), product.b.row_stride);
        const Rows<Sum> chunk = sums.From(product.rows);
        SumChunk<kChunk>(product, batch, b, 0, count, sums);
        for (int64_t start = kChunk; start < product.depth; start += kChunk) {
          SumChunk<kChunk>(product, batch, b, start, count, chunk);
          for (int64_t i = 0; i < chunk[0] - sums[0]; i += kLanes<Sum>) {
            hn::Store(hn::Load(tag, sums[0] + i) + hn::Load(tag, chunk[0] + i),
                      tag, sums[0] + i);
          }
        }
      });
}

INFINI_OPS_END_KERNEL
