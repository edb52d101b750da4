// Products with few rows, as in decoding. Each task has a range of columns.

// No include guard: product.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/common/product/product.h"
#include "platforms/cpu/few_rows-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

// Lines `index` and on of `count`. The last stands in for those past the end.
template <class T>
LineGroup<T> GroupAt(Rows<const T> lines, int64_t index, int64_t count) {
  LineGroup<T> group;
  for (const T*& line : group) line = lines[std::min(index++, count - 1)];
  return group;
}

template <class T>
Rows<const T> RowsAt(const char* first, int64_t stride) {
  return {reinterpret_cast<const T*>(first), stride};
}

// Calls `sum(batch, column, count, sums)` for ranges of `width` columns, and
// writes the sums that it leaves.
template <class Sum, class Function>
Status ForEachRange(const Product& product, int64_t width, Function sum) {
  width = RoundUp(std::min(width, product.columns), kCacheLine);
  const int64_t ranges = DivideUp(product.columns, width);
  const int64_t stride = width * sizeof(Sum) + kCacheLine;
  return RunTasks(
      product.batch * ranges,
      1.0 * product.batch * product.columns * product.depth / 4,
      product.rows * stride, [&](int64_t task, Arena arena) HWY_ATTR {
        const int64_t batch = task / ranges, column = task % ranges * width;
        const int64_t count = std::min(width, product.columns - column);
        const Rows<Sum> sums{arena.Take<Sum>(0), stride};
        sum(batch, column, count, sums);
        for (int64_t row = 0; row < product.rows; ++row)
          FinishRow(product, batch, row, column, count, sums[row]);
      });
}

// For an `a` and a `b` that are contiguous along the depth, as a layer's are.
template <class Dot, class T = typename Dot::T, class Sum = typename Dot::Sum>
Status DotColumns(const Product& product) {
  constexpr int64_t kTaskBytes = 1 << 16;
  const int64_t width =
      DivideUp(kTaskBytes, std::max<int64_t>(product.depth, 16) * sizeof(T));
  return ForEachRange<Sum>(
      product, width,
      [&](int64_t batch, int64_t column, int64_t count, Rows<Sum> sums)
          HWY_ATTR {
            const auto a =
                RowsAt<T>(product.a.At(batch, 0, 0), product.a.row_stride);
            const auto b = RowsAt<T>(product.b.At(batch, 0, column),
                                     product.b.column_stride);
            for (int64_t i = 0; i < count; i += kLines) {
              DotLines<Dot>(a, product.rows, GroupAt(b, i, count),
                            GroupAt(b, i + kLines, count), product.depth,
                            sums.From(0, i));
            }
          });
}

// For a `b` that is contiguous along its rows.
template <class T, class Sum = hn::TFromD<Tag<T>>>
Status AddRows(const Product& product) {
  constexpr int64_t kMostColumns = 4096, kChunk = 256;
  const int64_t ranges =
      RoundUp(DivideUp(product.columns, kMostColumns), TeamSize());
  return ForEachRange<Sum>(
      product, DivideUp(product.columns, ranges),
      [&](int64_t batch, int64_t column, int64_t count, Rows<Sum> sums)
          HWY_ATTR {
            const auto b =
                RowsAt<T>(product.b.At(batch, 0, column), product.b.row_stride);
            std::fill_n(sums[0], product.rows * sums.stride / sizeof(Sum), 0);
            Sum weights[kFewRows][kChunk];
            for (int64_t start = 0; start < product.depth; start += kChunk) {
              const int64_t depth = std::min(kChunk, product.depth - start);
              for (int64_t row = 0; row < product.rows; ++row) {
                Convert({product.a.At(batch, row, start),
                         product.a.column_stride, product.dtype},
                        {reinterpret_cast<char*>(weights[row]), sizeof(Sum),
                         kDataTypeOf<Sum>},
                        depth);
              }
              for (int64_t i = 0; i < depth; i += kLines) {
                AddLines<T, Sum>(
                    {weights[0] + i, sizeof(weights[0])}, product.rows,
                    GroupAt(b, start + i, product.depth),
                    std::min<int64_t>(kLines, depth - i),
                    GroupAt(b, start + i + kLines, product.depth), count, sums);
              }
            }
          });
}

INFINI_OPS_END_KERNEL
