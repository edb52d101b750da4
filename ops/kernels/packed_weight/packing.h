#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKING_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKING_H_

#include <cstdint>
#include <cstring>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/packed_weight/checkpoint.h"
#include "ops/kernels/packed_weight/packed_weight.h"

namespace infini::ops {

// From a checkpoint to a packed weight that is not empty. If that is irregular,
// it starts as zeros, and its order is written before its tiles: the columns
// sorted by their groups.
struct Packing {
  constexpr int64_t tile_rows() const {
    return to.experts * to.panels() * to.tiles * kPanelRows;
  }

  // Writes one of the tile_rows().
  INFINI_OPS_HOST_DEVICE void PackTileRow(int64_t index) const {
    const int i = index % kPanelRows;
    const int64_t along = index / kPanelRows % to.tiles;
    const int64_t panels = index / kPanelRows / to.tiles;
    const int64_t expert = panels / to.panels(), panel = panels % to.panels();
    const int64_t row = panel * kPanelRows + i;
    if (row >= to.n) return;
    const WeightLayout& layout = to.layout;
    char* const tile = to.TileAt(expert, panel, along);
    const auto column = [&](int j) {
      return to.ColumnAt(expert, along * layout.depth + j);
    };
    // They are sorted, so the ends show whether the columns share a group.
    const auto factors_from = [&](int j) {
      const int64_t group = from.GroupOf(expert, column(j));
      if (group >= 0 &&
          group == from.GroupOf(expert, column(j + layout.group - 1)))
        return from.FactorsOf(expert, row, group);
      return GroupFactors{0x7FC00000, 0, 0, 0, 0};  // A scale of NaN.
    };

    if (layout.codes == Codes::kFloat32) {
      const float value = from.layout.ValueOf(
          from.CodeAt(expert, row, column(0)), factors_from(0));
      memcpy(tile + PackedWeight::OffsetOfWord(i, 0), &value, sizeof(value));
      return;
    }
    for (int first = 0; first < layout.depth; first += kChunk) {
      uint32_t words[8] = {};
      for (int j = 0; j < kChunk; ++j)
        layout.Insert(from.CodeAt(expert, row, column(first + j)), j, words);
      for (int w = 0; w < layout.bits; ++w) {
        const int word = first / kChunk * layout.bits + w;
        memcpy(tile + PackedWeight::OffsetOfWord(i, word), words + w, 4);
      }
    }
    for (int group = 0; group < layout.groups(); ++group) {
      GroupFactors factors = factors_from(group * layout.group);
      layout.ForEachFactor(i, group, factors,
                           [&](int at, auto* member, auto bytes) {
                             memcpy(tile + at, member, bytes);
                           });
    }
  }

  INFINI_OPS_HOST_DEVICE void PlaceColumn(int64_t expert, int32_t column,
                                          int64_t place) const {
    memcpy(to.OrderAt(expert, place), &column, sizeof(column));
  }

  Checkpoint from;
  PackedWeight to;
  int device;
};

namespace cpu {
Status RunPacking(const Packing& packing);
}  // namespace cpu

namespace gpu {
Status RunPacking(const Packing& packing);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_PACKING_H_
