#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_

#include <cstdint>

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {

inline constexpr int kPanelColumns = 64;
inline constexpr int kPanelRowBytes = 2 * kPanelColumns;

// Returns the `source` of `lane`.
INFINI_OPS_INLINE const char* SourceOf(const char* source, int lane) {
  return reinterpret_cast<const char*>(
      vendor::Shuffle(reinterpret_cast<uint64_t>(source), lane));
}

// Rows of 16-bit elements in shared memory, in the one layout that TMA writes,
// wgmma reads, and ldmatrix reads with no bank conflict. Each 64 columns are a
// panel, in whose row r the 16-byte pack p lies at `p ^ r % 8`.
template <int kRows, int kColumns>
class alignas(1024) SharedRows {
 public:
  static constexpr int kPanels = kColumns / kPanelColumns;
  static constexpr int kPanelBytes = kRows * kPanelRowBytes;

  // Of a pack's first column, for row 0 or any multiple of 8.
  static constexpr int Offset(int row, int column) {
    return column / kPanelColumns * kPanelBytes + row * kPanelRowBytes +
           column % kPanelColumns * 2;
  }

  INFINI_OPS_INLINE uint32_t address() const {
    return vendor::SharedAddress(bytes_);
  }

  // The warp starts to copy `kCount` rows, from row `first`. The lanes from
  // `first_lane` on give their sources. A null one, and the columns from `size`
  // on, are zeros. `kPacks` lanes take a panel's row: all of it, which is a
  // cache line, or its left half. It may be given a CachePolicy.
  template <int kCount, int kPacks = 8, class... Policy>
  INFINI_OPS_INLINE void Gather(int first, const char* source, int size,
                                int first_lane = 0, Policy... policy) {
    const int pack = Lane() % kPacks, down = Lane() / kPacks;
#pragma unroll
    for (int i = 0; i < kCount; i += vendor::kWarpWidth / kPacks) {
      const char* const row = SourceOf(source, first_lane + i + down);
#pragma unroll
      for (int column = 0; column < kColumns; column += kPanelColumns) {
        vendor::CopyAsync(
            address() + Swizzled(first + i / 8 * 8, column, i % 8 + down, pack),
            row + pack * kPackBytes + column * 2,
            row && column + pack * 8 < size, policy...);
      }
    }
  }

  // One lane writes zeros to a row's first `kCount` columns.
  template <int kCount>
  INFINI_OPS_INLINE void Clear(int row) {
#pragma unroll 8
    for (int pack = 0; pack < kCount / 8; ++pack)
      *PackAt(0, pack / 8 * kPanelColumns, row, pack % 8) = {};
  }

  // Loads the 16 x 16 elements from (row, column), which are multiples of 16
  // and count from `panel`. The four matrices go down first, and then across.
  template <bool kTransposed = false>
  INFINI_OPS_INLINE void Load(uint32_t (&matrices)[4], int row, int column,
                              int panel = 0) const {
    vendor::LoadMatrices<kTransposed>(
        matrices, address() + panel * kPanelBytes +
                      Swizzled(row, column, Lane() % 16, Lane() / 16));
  }

  // Stores the 8 x 8 elements from (row, column), which are multiples of 8.
  INFINI_OPS_INLINE void Store(uint32_t matrix, int row, int column) {
    reinterpret_cast<uint32_t*>(
        PackAt(row, column, Lane() / 4, 0))[Lane() % 4] = matrix;
  }

  // The pack that is `down` rows and `across` packs from (row, column), where
  // `row` is a multiple of 8.
  INFINI_OPS_INLINE uint4* PackAt(int row, int column, int down, int across) {
    return reinterpret_cast<uint4*>(bytes_ +
                                    Swizzled(row, column, down, across));
  }

 private:
  // The parts are kept apart so that all but the lane's become constants.
  static INFINI_OPS_INLINE int Swizzled(int row, int column, int down,
                                        int across) {
    const int lane_part =
        down * kPanelRowBytes + (across ^ down % 8) * kPackBytes;
    return Offset(row, column - column % kPanelColumns) +
           (lane_part ^ column % kPanelColumns * 2);
  }

  char bytes_[kPanels * kPanelBytes];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_
