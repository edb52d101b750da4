// Picks the elementwise kernel for a piece. That happens on each call, since
// the addresses decide how wide an access can be.

#ifndef INFINI_OPS_PLATFORMS_GPU_MAPPER_CUH_
#define INFINI_OPS_PLATFORMS_GPU_MAPPER_CUH_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "platforms/gpu/elementwise_kernels.cuh"
#include "platforms/gpu/spread_tasks.cuh"

namespace infini::ops::gpu {

// For operands that are all of type `T`, or immediate.
template <class T, class Functor, int kInputs>
class Mapper {
  static constexpr int kOperands = kInputs + 1;
  static constexpr int kSize = kPackSize<T>;
  using Map = Mapping<Functor, kInputs>;
  using Tiles = TileAxes<kOperands>;

 public:
  Mapper(int device, const Map& mapping) : device_(device), mapping_(mapping) {}

  // Runs in packs where the piece has them, and leaves the rest to `otherwise`.
  template <class Otherwise>
  Status InPacks(const Piece& piece, const Otherwise& otherwise) const {
    MapPacks<T, kSize, Functor, kInputs> task{mapping_};
    const bool fits = Fits(piece, task.mapping, Access::kRepeated, [&](int i) {
      return piece.axes[0].strides[i] == 0;
    });
    if (!fits) return otherwise(piece);
    return InPacksOrElements(
        piece, kSize,
        [&](const Piece& packs) { return LaunchTask(device_, task, packs); },
        otherwise);
  }

  Status InAnyLayout(const Piece& whole) const {
    // A token's worth ends sooner with a thread for each element.
    constexpr int64_t kFew = 1 << 14;
    if (kIsSlow<Functor> && whole.size() <= kFew) return InElements(whole);
    return InPacks(whole, [&](const Piece& piece) {
      for (int axis = 1; axis < piece.rank && piece.axes[0].size % kSize == 0;
           ++axis) {
        Map tiled = mapping_;
        if (piece.axes[axis].size % kSize == 0 &&
            Fits(piece, tiled, Access::kAcross,
                 [&](int i) { return piece.HasPacks<T>(i, kSize, axis); })) {
          return InTiles(tiled, piece, axis);
        }
      }
      return InElements(piece);
    });
  }

 private:
  // Whether the output has packs, and each input has too or else `allows` the
  // other access, which is then noted in `mapping`.
  template <class Allows>
  static bool Fits(const Piece& piece, Map& mapping, Access other,
                   Allows allows) {
    for (int i = 0; i < kInputs; ++i) {
      if (mapping.access[i] == Access::kImmediate || piece.HasPacks<T>(i + 1))
        continue;
      if (!allows(i + 1)) return false;
      mapping.access[i] = other;
    }
    return piece.HasPacks<T>(0);
  }

  Status InElements(const Piece& piece) const {
    const MapPacks<T, 1, Functor, kInputs> task{mapping_};
    // Along the outermost axis, neighbouring threads stay neighbours in memory.
    if constexpr (sizeof(T) <= 4) {
      return LaunchSpread(device_, task, piece, piece.rank - 1);
    } else {
      return LaunchTask(device_, task, piece);
    }
  }

  Status InTiles(const Map& mapping, Piece piece, int axis) const {
    Tiles tiles;
    tiles.columns = std::exchange(piece.axes[0].size, 1) / kSize;
    tiles.rows = std::exchange(piece.axes[axis].size, 1) / kSize;
    const int64_t column_tiles = DivideUp(tiles.columns, Tiles::kSide);
    const int64_t row_tiles = DivideUp(tiles.rows, Tiles::kSide);
    tiles.column_tiles = Divisor(column_tiles);
    tiles.row_tiles = Divisor(row_tiles);
    std::copy_n(piece.axes[0].strides.begin(), kOperands, tiles.column_strides);
    std::copy_n(piece.axes[axis].strides.begin(), kOperands, tiles.row_strides);
    const dim3 block(Tiles::kSide, Tiles::kSide);
    return Launch(device_, MapTiles<T, Functor, kInputs>,
                  column_tiles * row_tiles * piece.size(), block, mapping,
                  Indexer<kOperands>(piece), tiles);
  }

  int device_;
  const Map& mapping_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_MAPPER_CUH_
