// What a mask does to each key, for blocks of queries. A pass over the mask
// finds it once for all the heads that share the mask. Tiles then skip the keys
// that are wholly hidden, and read the mask only where it matters.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_MASK_SUMMARY_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_MASK_SUMMARY_CUH_

#include <cstddef>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/gpu/tile.cuh"

namespace infini::ops::gpu {

struct MaskSummary {
  static constexpr int kBlockQueries = 32;
  static constexpr int kWordKeys = 32;

  // A bit for each key.
  struct alignas(8) Word {
    uint32_t seen;   // By some query of the block.
    uint32_t plain;  // The mask changes no query's score.
  };

  // Has no bytes unless the mask covers all keys.
  explicit MaskSummary(const Attention& attention);

  size_t bytes() const {
    return sizeof(Word) * sequences * heads * blocks * row_words;
  }

  // Launches the kernel that writes it to `workspace`.
  Status Write(const Attention& attention, char* workspace);

  INFINI_OPS_INLINE explicit operator bool() const { return words; }

  // Joins the word at `index` of all blocks that hold a row of the tile.
  INFINI_OPS_INLINE Word At(const Tile& tile, unsigned group, int index) const {
    const unsigned first_row = tile.first_row, rows = group * kBlockQueries;
    const int first = min(first_row / rows, blocks - 1u);
    const int last = min((first_row + tile.rows - 1) / rows, blocks - 1u);
    const int64_t first_head = int64_t{sequences > 1 ? tile.index : 0} * heads +
                               (heads > 1 ? tile.kv_head * group : 0);
    Word joined{0, ~0u};
#pragma unroll 1
    for (int i = 0; i < (heads > 1 ? group : 1); ++i) {
#pragma unroll 1
      for (int block = first; block <= last; ++block) {
        const Word word =
            words[((first_head + i) * blocks + block) * row_words + index];
        joined = {joined.seen | word.seen, joined.plain & word.plain};
      }
    }
    return joined;
  }

  Word* words = nullptr;
  // Each is 1 if the mask is broadcast along it.
  int sequences;
  int heads;
  int blocks;
  int row_words;
  int granule_bits;  // 64 granules of 2 to this power hold all keys.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_MASK_SUMMARY_CUH_
