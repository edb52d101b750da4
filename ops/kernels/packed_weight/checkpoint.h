// A quantized matrix as its checkpoint has it.

#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_CHECKPOINT_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_CHECKPOINT_H_

#include <cstdint>

#include "ops/kernels/packed_weight/gguf.h"
#include "ops/kernels/packed_weight/layout.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// A tensor of the checkpoint. Strides are in bytes.
struct StoredMatrix {
  constexpr const char* At(int64_t expert, int64_t row, int64_t column) const {
    return data + expert * expert_stride + row * row_stride +
           column / 16 * run_stride + column % 16 * column_stride;
  }

  const char* data;
  int64_t expert_stride, row_stride, column_stride;
  int64_t run_stride;  // From each 16 columns to the next.
  DataType dtype;
};

// Numbers of 4 or 8 bits, of which an element may hold several.
struct StoredCodes {
  enum Packing : uint8_t { kAlongK, kAlongN, kAlongNEvenFirst };

  // An int8 is moved to the range from 0.
  INFINI_OPS_HOST_DEVICE uint8_t At(int64_t expert, int64_t row,
                                    int64_t column) const {
    const int shift = (elements.dtype == DataType::kInt32) * 2 + (bits == 4);
    int64_t& index = packing == kAlongK ? column : row;
    int slot = index & ((1 << shift) - 1);
    if (packing == kAlongNEvenFirst) slot = (slot + (slot % 2 << shift)) / 2;
    index >>= shift;
    const uint8_t byte = elements.At(expert, row, column)[slot * bits / 8];
    if (elements.dtype == DataType::kInt8) return byte ^ 0x80;
    return bits == 4 ? byte >> slot % 2 * 4 & 15 : byte;
  }

  StoredMatrix elements;
  int bits;
  Packing packing;
};

struct Checkpoint {
  // What `layout` becomes when rows or groups fill none of its tiles.
  constexpr WeightLayout PackedLayout() const {
    const bool fits = k % layout.depth == 0 && group_size % layout.group == 0;
    return fits ? layout : layouts::kPlain;
  }

  // Negative if `column_groups` names none.
  INFINI_OPS_HOST_DEVICE int64_t GroupOf(int64_t expert, int64_t column) const {
    if (!column_groups.data) return column / group_size;
    const int64_t group =
        IndexAt(column_groups.At(expert, 0, column), column_groups.dtype);
    return group >= 0 && group < groups ? group : -1;
  }

  INFINI_OPS_HOST_DEVICE uint8_t CodeAt(int64_t expert, int64_t row,
                                        int64_t column) const {
    if (!is_gguf()) return codes.At(expert, row, column);
    return GgufBlockAt(expert, row, column).CodeAt(column % layout.depth);
  }

  // Takes a group that is not negative.
  INFINI_OPS_HOST_DEVICE GroupFactors FactorsOf(int64_t expert, int64_t row,
                                                int64_t group) const {
    if (is_gguf()) {
      return GgufBlockAt(expert, row, group * layout.group)
          .FactorsOf(group % layout.groups());
    }
    GroupFactors factors = {};
    if (layout.offset == Offset::kZeroPoint) {
      const int range = 1 << layout.bits;
      factors.zero = zeros.elements.data
                         ? (zeros.At(expert, row, group) + zero_bias) % range
                         : range / 2;
    }
    if (group_scales.data)
      factors.group_scale = *group_scales.At(expert, row, group);
    if (scales.data) {
      const float scale =
          ReadFloat(scales.At(expert, row / scale_rows, group), scales.dtype);
      factors.tile_scale = BitCast<uint32_t>(divides ? 1 / scale : scale);
    }
    return factors;
  }

  WeightLayout layout;  // Says what the codes and the factors mean.
  int64_t n, k;
  int64_t groups, group_size;
  StoredCodes codes = {};  // For GGUF, the blocks.
  StoredCodes zeros = {};
  int zero_bias = 0;
  StoredMatrix scales = {};
  int64_t scale_rows = 1;  // Rows that share one of them.
  bool divides = false;    // By them.
  StoredMatrix group_scales = {};
  StoredMatrix column_groups = {};
  bool is_reordered = false;

 private:
  constexpr bool is_gguf() const {
    return layout.tile_scale == TileScale::kFloat16;
  }

  constexpr GgufBlock GgufBlockAt(int64_t expert, int64_t row,
                                  int64_t column) const {
    const int64_t start = column / layout.depth * GgufBlock::BytesOf(layout);
    return {layout, codes.elements.At(expert, row, start),
            codes.elements.column_stride};
  }
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_CHECKPOINT_H_
