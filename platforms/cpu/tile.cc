#include "platforms/cpu/tile.h"

#include <array>
#include <cstring>

#include "platforms/cpu/simd.h"
// After simd.h, which chooses the targets.
#include "hwy/highway.h"

namespace infini::ops::cpu {
namespace {

// Shuffles stay within 16 bytes on every target, so the baseline one will do.
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
constexpr int kSide = 16 / sizeof(T);

// Transposes as many vectors as one has lanes.
template <class T>
HWY_INLINE void TransposeSquare(const char* from, int64_t stride, char* to) {
  const hn::Full128<T> tag;
  const hn::Full128<uint8_t> bytes;
  std::array<hn::Vec<decltype(tag)>, kSide<T>> lines;
#pragma GCC unroll 16
  for (int i = 0; i < kSide<T>; ++i) {
    const auto* line = reinterpret_cast<const uint8_t*>(from + i * stride);
    lines[i] = hn::BitCast(tag, hn::LoadU(bytes, line));
  }
  // Each perfect shuffle trades one bit of the line's index for the lane's.
#pragma GCC unroll 4
  for (int bit = 1; bit < kSide<T>; bit *= 2) {
    const auto before = lines;
#pragma GCC unroll 8
    for (int i = 0; i < kSide<T> / 2; ++i) {
      const auto first = before[i], second = before[i + kSide<T> / 2];
      lines[2 * i] = hn::InterleaveLower(tag, first, second);
      lines[2 * i + 1] = hn::InterleaveUpper(tag, first, second);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide<T>; ++i) {
    hn::Store(lines[i], tag,
              reinterpret_cast<T*>(to + i * Tile::RowBytes(sizeof(T))));
  }
}

template <class T>
void Transpose(View1D tops, int64_t rows, int64_t columns, char* tile) {
  constexpr int64_t kSize = sizeof(T);
  const auto from = [&](int64_t row, int64_t column) {
    return tops.From(column).data + row * kSize;
  };
  const auto to = [&](int64_t row, int64_t column) {
    return tile + row * Tile::RowBytes(kSize) + column * kSize;
  };
  const int64_t square_rows = rows - rows % kSide<T>;
  const int64_t square_columns = columns - columns % kSide<T>;
  for (int64_t left = 0; left < square_columns; left += kSide<T>) {
    constexpr int64_t kAhead = 16;
    for (int i = 0; i < kSide<T>; ++i)
      PrefetchRun(from(0, left + kAhead + i), rows * kSize);
    for (int64_t top = 0; top < square_rows; top += kSide<T>)
      TransposeSquare<T>(from(top, left), tops.stride, to(top, left));
  }
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t done = column < square_columns ? square_rows : 0;
    for (int64_t row = done; row < rows; ++row)
      std::memcpy(to(row, column), from(row, column), kSize);
  }
}

}  // namespace

Tile::Tile(View1D tops, int64_t rows, int64_t columns) : dtype_(tops.dtype) {
  const int64_t size = SizeOf(dtype_);
  const auto transpose = size == 1   ? Transpose<uint8_t>
                         : size == 2 ? Transpose<uint16_t>
                         : size == 4 ? Transpose<uint32_t>
                                     : Transpose<uint64_t>;
  transpose(tops, rows, columns, bytes_);
}

}  // namespace infini::ops::cpu
