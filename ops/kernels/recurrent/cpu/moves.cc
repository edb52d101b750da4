#include "ops/kernels/recurrent/cpu/moves.h"

#include <algorithm>

#include "ops/kernels/recurrent/views.h"
#include "platforms/cpu/tile.h"

namespace infini::ops::cpu {
namespace {

View2D Transposed(const View2D& matrix) {
  return {{matrix.first.data, matrix.stride, matrix.first.dtype},
          matrix.first.stride};
}

bool HasDenseRows(const View2D& matrix) {
  return matrix.first.IsArrayOf(matrix.first.dtype);
}

// The columns of `from` are dense.
void ConvertByTiles(const View2D& from, const View2D& to, int64_t rows,
                    int64_t columns) {
  const int64_t tile_rows = Tile::kColumnBytes / SizeOf(from.first.dtype);
  for (int64_t top = 0; top < rows; top += tile_rows) {
    for (int64_t left = 0; left < columns; left += Tile::kColumns) {
      const int64_t height = std::min(tile_rows, rows - top);
      const int64_t width = std::min(Tile::kColumns, columns - left);
      Tile tile(from[top].From(left), height, width);
      for (int64_t row = 0; row < height; ++row)
        Convert(tile.Row(row), to[top + row].From(left), width);
    }
  }
}

}  // namespace

void ConvertMatrix(const View2D& from, const View2D& to, int64_t rows,
                   int64_t columns) {
  constexpr int64_t kLeastTile = 16;
  if (from.stride == columns * from.first.stride &&
      to.stride == columns * to.first.stride)
    return Convert(from.first, to.first, rows * columns);
  if (std::min(rows, columns) >= kLeastTile) {
    if (HasDenseRows(Transposed(from)))
      return ConvertByTiles(from, to, rows, columns);
    if (HasDenseRows(from) && HasDenseRows(Transposed(to)))
      return ConvertByTiles(Transposed(from), Transposed(to), columns, rows);
  }
  for (int64_t row = 0; row < rows; ++row) Convert(from[row], to[row], columns);
}

void ZeroPadding(const SequenceView& sequences, const Tensor& out) {
  float zero = 0;
  const View2D zeros{{ViewOf(&zero).data, 0, DataType::kFloat32}, 0};
  const auto fill = [&](int64_t row, int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      ConvertMatrix(zeros, MatrixAt(out, 2, {row, token}), out.size(2),
                    out.size(3));
    }
  };
  if (out.numel() == 0) return;
  int64_t end = 0;
  for (int64_t i = 0; i < sequences.count(); ++i) {
    const RecurrentSequence sequence = sequences[i];
    if (i == 0) fill(0, 0, sequence.begin);
    end = sequence.begin + sequence.length;
    if (sequence.is_padding()) fill(sequence.row, sequence.begin, end);
  }
  fill(0, end, sequences.tokens());
}

}  // namespace infini::ops::cpu
