#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_DEQUANTIZATION_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_DEQUANTIZATION_H_

#include <cstdint>

#include "ops/kernels/packed_weight/packed_weight.h"
#include "platforms/portable/arrays.h"

#ifdef __CUDA_ARCH__
#define INFINI_OPS_UNROLL _Pragma("unroll")
#elif defined(INFINI_OPS_GPU_ADAPTER)
#define INFINI_OPS_UNROLL
#else
#define INFINI_OPS_UNROLL _Pragma("GCC unroll 8")
#endif

namespace infini::ops {

// Writes some rows of each expert, rounded to the dtype of `out`.
struct Dequantization {
  PackedWeight weight;
  int64_t first_row;  // Of a panel.
  int64_t rows;
  View2D out;
  int64_t out_expert_stride;
  int device;
};

namespace cpu {
Status DequantizeRows(const Dequantization& job);
}  // namespace cpu

namespace gpu {
Status DequantizeRows(const Dequantization& job);
}  // namespace gpu

// One row's weights at 32 places along K, for any layout on any backend.
struct DecodedChunk {
  // `word_of` is like PackedWeight::WordOf.
  template <class WordOf>
  INFINI_OPS_HOST_DEVICE DecodedChunk(const PackedWeight& weight,
                                      int64_t expert, int64_t row,
                                      int64_t chunk, WordOf word_of) {
    const WeightLayout& layout = weight.layout;
    const int64_t first = chunk * kChunk, panel = row / kPanelRows;
    const int i = row % kPanelRows;
    if (layout.codes == Codes::kFloat32) {
      count = weight.tiles - first < kChunk ? weight.tiles - first : kChunk;
      INFINI_OPS_UNROLL
      for (int j = 0; j < kChunk; ++j) {
        const char* const tile = weight.TileAt(expert, panel, first + j);
        values[j] = j < count ? BitCast<float>(word_of(tile, i, 0)) : 0;
      }
      return;
    }
    const char* const tile = weight.TileAt(expert, panel, first / layout.depth);
    const int start = first % layout.depth;
    const auto word = [&](int index) {
      return word_of(tile, i, start / kChunk * layout.bits + index);
    };
    INFINI_OPS_UNROLL
    for (int half = 0; half < kChunk; half += kChunk / 2) {
      const GroupFactors factors =
          layout.FactorsOf(tile, i, (start + half) / layout.group);
      const float scale = layout.ScaleOf(factors);
      const float minimum = layout.MinimumOf(factors);
      INFINI_OPS_UNROLL
      for (int j = half; j < half + kChunk / 2; j += 2) {
        const uint32_t pair = layout.PairOf(word, j / 2 % 4, j / 8);
        values[j] = layout.NumberOf(pair & 255, factors.zero) * scale - minimum;
        values[j + 1] =
            layout.NumberOf(pair >> 16, factors.zero) * scale - minimum;
      }
    }
  }

  float values[kChunk];
  int count = kChunk;
};

}  // namespace infini::ops

#undef INFINI_OPS_UNROLL

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_DEQUANTIZATION_H_
