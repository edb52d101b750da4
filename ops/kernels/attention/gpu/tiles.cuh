// The tile scheduler: how attention is cut into tiles, and the order that
// blocks take them in.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_TILES_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_TILES_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/walk.cuh"

namespace infini::ops::gpu {

// A kernel with more tasks has its blocks stride over them.
inline constexpr int64_t kMaxGridBlocks = 1 << 16;

// In GQA the heads of a group read the same keys, so they share tiles: row r of
// a sequence is query `r / group` of the group's head `r % group`.
struct Tile {
  static INFINI_OPS_INLINE Tile At(const Attention& attention, int64_t group,
                                   int64_t index, const Sequence& sequence,
                                   int64_t kv_head, int64_t first_row,
                                   int64_t max_rows) {
    const int rows = min(max_rows, sequence.queries * group - first_row);
    const KeyRange keys = attention.Visible(sequence, first_row / group,
                                            (first_row + rows - 1) / group + 1);
    return {index, sequence, kv_head, first_row, keys, rows};
  }

  // A row's address in `q`, `out` or `lse`.
  INFINI_OPS_INLINE char* RowIn(const Strided& array, int64_t query,
                                int64_t head) const {
    return array.At(index, sequence.first_query + query, head);
  }

  int64_t index;  // Of the sequence.
  Sequence sequence;
  int64_t kv_head;
  int64_t first_row;
  KeyRange keys;  // Those that some row sees.
  int rows;
};

// Numbers the tiles. A sequence's heads go in sections, whose last rows come
// first because a causal mask makes those the slowest.
template <int kRows>
class Tiling {
 public:
  // Sequences of at most `skipped_rows` are left to another kernel.
  explicit Tiling(const Attention& attention, int64_t skipped_rows = 0)
      : group_(attention.heads / attention.kv_heads),
        skipped_rows_(skipped_rows) {}

  // Exact unless the queries are packed. There may then be more or fewer.
  int64_t ExpectedTiles(const Attention& attention) const {
    const int64_t rows = attention.query_capacity * group_;
    if (!attention.query_starts)
      return attention.batch * attention.kv_heads * DivideUp(rows, kRows);
    const int64_t ragged = std::min(attention.batch, DivideUp(rows, kRows));
    return attention.kv_heads * (rows / kRows + ragged);
  }

  // A block for each tile. But each walks all packed sequences, so the more of
  // those there are, the fewer blocks.
  unsigned Blocks(const Attention& attention) const {
    const int64_t walked = attention.query_starts ? attention.batch : 1;
    const int64_t most =
        std::clamp<int64_t>((1 << 24) / walked, 1024, kMaxGridBlocks);
    return std::min(ExpectedTiles(attention), most);
  }

  // Has no rows if `number` is past the last. A whole warp calls it, with
  // numbers that rise.
  INFINI_OPS_INLINE Tile Find(const Attention& attention, int64_t number,
                              Walk& walk) const {
    Walk::Place place;
    if (attention.query_starts) {
      place = walk.Seek(number, attention.batch, [&](int64_t index) {
        const int64_t queries = attention.SequenceAt(index).queries;
        return queries * group_ <= skipped_rows_
                   ? 0
                   : attention.kv_heads * TilesPerHead(queries);
      });
    } else {
      const int64_t tiles =
          attention.kv_heads * TilesPerHead(attention.query_capacity);
      place = {number / tiles, number % tiles};
    }
    if (place.sequence >= attention.batch) return {};
    const Sequence sequence = attention.SequenceAt(place.sequence);
    const int64_t tiles = TilesPerHead(sequence.queries);
    // Counted from the end, so that a short section comes first.
    const int64_t later = attention.kv_heads * tiles - 1 - place.unit;
    const int64_t full_heads = DivideUp(kSectionTiles, tiles);
    const int64_t first_head = later / (full_heads * tiles) * full_heads;
    const int64_t heads = min(full_heads, attention.kv_heads - first_head);
    const int64_t within = later - first_head * tiles;
    return Tile::At(attention, group_, place.sequence, sequence,
                    first_head + within % heads, within / heads * kRows, kRows);
  }

  INFINI_OPS_INLINE int64_t group() const { return group_; }

 private:
  // Enough that the fast tiles even out the slow ones across a card, and few
  // enough that their keys stay in its cache.
  static constexpr int64_t kSectionTiles = 384;

  INFINI_OPS_INLINE int64_t TilesPerHead(int64_t queries) const {
    return DivideUp(queries * group_, kRows);
  }

  int64_t group_;
  int64_t skipped_rows_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_TILES_CUH_
