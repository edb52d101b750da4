#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_

#include <cstdint>

#include "ops/kernels/attention/gpu/walk.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/mma.cuh"

namespace infini::ops::gpu {

inline constexpr int kPanelColumns = 64;
inline constexpr int kPanelRowBytes = 2 * kPanelColumns;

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

  // The warp starts to copy `kCount` rows, from row `first`. Lane i gives the
  // source of the i-th. A null one, and the columns from `size` on, are zeros.
  template <int kCount>
  INFINI_OPS_INLINE void Gather(int first, const char* source, int size) {
    ForEachPack<kCount>(first, source, size,
                        [&](int offset, const char* from, bool exists) {
                          vendor::CopyAsync(address() + offset, from, exists);
                        });
  }

  // The reverse, which is done when it returns.
  template <int kCount>
  INFINI_OPS_INLINE void Scatter(int first, char* target, int size) const {
    ForEachPack<kCount>(
        first, target, size, [&](int offset, char* to, bool exists) {
          const auto pack = Pack<uint32_t>::Load(bytes_ + offset);
          if (exists) pack.Store(to);
        });
  }

  // Loads the 16 x 16 elements from (row, column), which are multiples of 16.
  // The four matrices go down first, and then across.
  template <bool kTransposed = false>
  INFINI_OPS_INLINE void Load(uint32_t (&matrices)[4], int row,
                              int column) const {
    vendor::LoadMatrices<kTransposed>(
        matrices, address() + Swizzled(row, column, Lane() % 16, Lane() / 16));
  }

  // Stores the 8 x 8 elements from (row, column), which are multiples of 8.
  INFINI_OPS_INLINE void Store(uint32_t matrix, int row, int column) {
    *reinterpret_cast<uint32_t*>(bytes_ + Swizzled(row, column, Lane() / 4, 0) +
                                 Lane() % 4 * 4) = matrix;
  }

 private:
  // Of the pack that is `down` rows and `across` packs from (row, column),
  // where `row` is a multiple of 8. The parts are kept apart so that all but
  // the lane's become constants.
  static INFINI_OPS_INLINE int Swizzled(int row, int column, int down,
                                        int across) {
    const int lane_part =
        down * kPanelRowBytes + (across ^ down % 8) * kPackBytes;
    return Offset(row, column - column % kPanelColumns) +
           (lane_part ^ column % kPanelColumns * 2);
  }

  // Eight lanes take a panel's row, so that each access is a whole cache line.
  template <int kCount, class Char, class Visit>
  static INFINI_OPS_INLINE void ForEachPack(int first, Char* lanes_row,
                                            int size, Visit visit) {
    const int pack = Lane() % 8;
#pragma unroll
    for (int i = 0; i < kCount; i += 4) {
      Char* row = reinterpret_cast<Char*>(vendor::Shuffle(
          reinterpret_cast<uint64_t>(lanes_row), i + Lane() / 8));
#pragma unroll
      for (int column = 0; column < kColumns; column += kPanelColumns) {
        visit(Swizzled(first + i / 8 * 8, column, i % 8 + Lane() / 8, pack),
              row + pack * kPackBytes + column * 2,
              row && column + pack * 8 < size);
      }
    }
  }

  char bytes_[kPanels * kPanelBytes];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SHARED_ROWS_CUH_
