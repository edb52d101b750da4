// A chunk's tokens in shared memory and in registers.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_TILES_CUH_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_TILES_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/fragment.cuh"
#include "ops/kernels/attention/sm80/shared_rows.cuh"
#include "platforms/nvidia/mma.cuh"

INFINI_OPS_BEGIN_KERNEL

// A lane for each token. Longer chunks would only add work within them.
constexpr int kChunkTokens = vendor::kWarpWidth;

// Some rows of a transposed matrix, which has a column for each token.
using TokenFragment = Fragment<kChunkTokens>;
using TokenOperand = uint32_t[kChunkTokens / 16][4];

// A chunk's queries, and below them its keys.
template <int kColumns>
using QueriesAndKeys = SharedRows<2 * kChunkTokens, kColumns>;

// A lane's part when a warp moves rows of a tile: a pack of every fourth row,
// in each 64 columns. Rows past `rows`, and columns past `columns`, are not
// real.
class RowMover {
 public:
  // `first` is the address of row 0 in global memory.
  INFINI_OPS_INLINE RowMover(char* first, int64_t stride, int columns)
      : own_(first + Down() * stride + Across() * kPackBytes),
        stride_(stride),
        own_columns_(columns - Across() * 8) {}

  // Starts to copy `kCount` rows to the tile's from `first_row` on, with zeros
  // for what is not real.
  template <int kCount, class Tile>
  INFINI_OPS_INLINE void Load(Tile& tile, int first_row, int rows) const {
    const char* from = own_;
#pragma unroll
    for (int i = 0; i < kCount;
         i += kRowsAtOnce, from += kRowsAtOnce * stride_) {
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels; ++panel) {
        const int column = panel * kPanelColumns;
        vendor::CopyAsync(
            vendor::SharedAddress(PackOf(tile, first_row, i, column)),
            from + panel * kPanelRowBytes,
            i < rows - Down() && column < own_columns_);
      }
    }
  }

  // The reverse, for a tile of one panel.
  template <int kCount, class Tile>
  INFINI_OPS_INLINE void Store(Tile& tile, int first_row, int rows) const {
    uint4 packs[kCount / kRowsAtOnce];
#pragma unroll
    for (int i = 0; i < kCount; i += kRowsAtOnce)
      packs[i / kRowsAtOnce] = *PackOf(tile, first_row, i, 0);
#pragma unroll
    for (int i = 0; i < kCount; i += kRowsAtOnce) {
      if (i < rows - Down() && own_columns_ > 0)
        *reinterpret_cast<uint4*>(own_ + i * stride_) = packs[i / kRowsAtOnce];
    }
  }

  INFINI_OPS_INLINE void NextChunk() { own_ += kChunkTokens * stride_; }

 private:
  static constexpr int kRowsAtOnce = 4;
  static INFINI_OPS_INLINE int Down() { return Lane() / 8; }
  static INFINI_OPS_INLINE int Across() { return Lane() % 8; }

  template <class Tile>
  static INFINI_OPS_INLINE uint4* PackOf(Tile& tile, int first_row, int i,
                                         int column) {
    return tile.PackAt(first_row + i / 8 * 8, column, i % 8 + Down(), Across());
  }

  char* own_;
  int64_t stride_;
  int own_columns_;
};

// As `tile.Load`, but the four matrices go across first, and then down.
template <bool kTransposed = false, class Tile>
INFINI_OPS_INLINE void LoadAcross(Tile& tile, uint32_t (&matrices)[4], int row,
                                  int column) {
  const int down = Lane() / 16 * 8 + Lane() % 8, across = Lane() / 8 % 2;
  vendor::LoadMatrices<kTransposed>(
      matrices, vendor::SharedAddress(tile.PackAt(row, column, down, across)));
}

// Adds `a * transpose(b)` to `sums`, where `b` is 16 columns of a chunk's rows.
template <class T, class Tile>
INFINI_OPS_INLINE void AddTokenProducts(TokenFragment& sums,
                                        const uint32_t (&a)[4], Tile& tile,
                                        int first_row, int column) {
#pragma unroll
  for (int token = 0; token < kChunkTokens; token += 16) {
    uint32_t b[4];
    LoadAcross(tile, b, first_row + token, column);
    vendor::Mma<T>(sums.From(token), a, b[0], b[1]);
    vendor::Mma<T>(sums.From(token + 8), a, b[2], b[3]);
  }
}

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_SM80_CHUNK_TILES_CUH_
