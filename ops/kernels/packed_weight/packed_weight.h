// A packed weight is a tensor of bytes whose shape says all that a kernel needs
// to know. So it passes through any framework, compiler or ABI as it is.
//
// A matrix of N x K has the shape [N / 16, K / depth, 16, row_bytes]: panels of
// 16 rows, each of them tiles along K. If N fills no panel or the columns are
// reordered, it is irregular, and has [N + 32, K / depth, 1, row_bytes]. That
// is room for whole panels, and after them for an int32 for each place along K:
// the column that is stored there. A stack has one more dimension in front.

#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKED_WEIGHT_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKED_WEIGHT_H_

#include <cstdint>
#include <cstring>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/packed_weight/layout.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {

struct PackedWeight {
  static constexpr int kSpareRows = 32;

  // For a tensor that passed CheckPacked.
  static PackedWeight Of(const Tensor& tensor);

  // Of one matrix.
  static Tensor::Shape ShapeOf(const WeightLayout& layout, int64_t n, int64_t k,
                               bool is_reordered);

  constexpr bool defined() const { return layout.depth > 0; }
  constexpr int64_t panels() const { return DivideUp(n, kPanelRows); }
  constexpr int64_t k() const { return tiles * layout.depth; }

  bool IsAligned() const {
    return (reinterpret_cast<intptr_t>(data) | expert_stride) % 16 == 0;
  }

  constexpr char* TileAt(int64_t expert, int64_t panel, int64_t tile) const {
    return data + expert * expert_stride +
           (panel * tiles + tile) * layout.tile_bytes();
  }

  constexpr char* OrderAt(int64_t expert, int64_t place) const {
    return TileAt(expert, panels(), 0) + place * sizeof(int32_t);
  }

  // The column that is stored at a place along K, whatever memory holds.
  INFINI_OPS_HOST_DEVICE int64_t ColumnAt(int64_t expert, int64_t place) const {
    if (!is_irregular) return place;
    uint32_t column;
    memcpy(&column, OrderAt(expert, place), sizeof(column));
    return column < k() ? column : place;
  }

  INFINI_OPS_HOST_DEVICE float At(int64_t expert, int64_t row,
                                  int64_t place) const {
    const char* const tile =
        TileAt(expert, row / kPanelRows, place / layout.depth);
    const int i = row % kPanelRows, j = place % layout.depth;
    const auto word = [&](int index) {
      return WordOf(tile, i, j / kChunk * layout.bits + index);
    };
    const uint32_t code =
        layout.codes == Codes::kFloat32
            ? word(0)
            : layout.PairOf(word, j / 2 % 4, j / 8 % 4) >> j % 2 * 16 & 255;
    return layout.ValueOf(code, layout.FactorsOf(tile, i, j / layout.group));
  }

  static constexpr int OffsetOfWord(int row, int index) {
    return (index * kPanelRows + row) * sizeof(uint32_t);
  }

  INFINI_OPS_HOST_DEVICE static uint32_t WordOf(const char* tile, int row,
                                                int index) {
    uint32_t word;
    memcpy(&word, tile + OffsetOfWord(row, index), sizeof(word));
    return word;
  }

  WeightLayout layout;
  char* data;
  int64_t experts;
  int64_t expert_stride;
  int64_t n;
  int64_t tiles;  // Of a panel.
  bool is_irregular;
};

// Checks that a tensor of bytes may be a result of pack_weight: a matrix, or
// with `is_stack`, one for each expert.
Status CheckPacked(std::string_view name, const Tensor& tensor, bool is_stack);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKED_WEIGHT_H_
