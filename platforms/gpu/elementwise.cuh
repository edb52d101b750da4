// The GPU's side of platforms/portable/elementwise.h. It picks a kernel on each
// call, since the addresses decide how wide an access can be.

#ifndef INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_

#include <array>
#include <cstdint>
#include <cstring>

#include "platforms/gpu/elementwise_kernels.cuh"

namespace infini::ops::gpu {

// Reads a 0-d tensor that is on the CPU, at any address.
inline Constant ReadConstant(const void* data, DataType dtype) {
  alignas(8) char aligned[8];
  std::memcpy(aligned, data, SizeOf(dtype));
  if (IsFloat(dtype)) return Constant(LoadAs<double>(aligned, dtype));
  if (IsUnsigned(dtype)) return Constant(LoadAs<uint64_t>(aligned, dtype));
  return Constant(LoadAs<int64_t>(aligned, dtype));
}

template <class Formula, int kInputs, const DataTypeSet& kDtypes>
class Elementwise {
  static constexpr int kOperands = kInputs + 1;
  static_assert(kOperands <= kMaxOperands);

 public:
  Elementwise(DataType result_dtype,
              const std::array<const Tensor*, kOperands>& operands)
      : loop_(operands), device_(operands[0]->device().index()) {
    types_.result = result_dtype;
    for (int i = 0; i < kOperands; ++i) {
      types_.of[i] = operands[i]->dtype();
      on_host_[i] = operands[i]->device().is_cpu();
      uniform_ &= on_host_[i] || types_.of[i] == result_dtype;
    }
  }

  Status operator()(const Formula& formula,
                    const std::array<void*, kOperands>& data) const {
    Map mapping{formula, {}, {}};
    for (int i = 0; i < kInputs; ++i) {
      if (!on_host_[i + 1]) continue;
      mapping.access[i] = Access::kImmediate;
      mapping.immediates[i] = ReadConstant(data[i + 1], types_.of[i + 1]);
    }
    return ForEachPiece(loop_, data, [&](const Piece& piece) {
      Status status;
      VisitDataType<kDtypes>(types_.result, [&](auto dtype) {
        status = LaunchPiece<Element<decltype(dtype)::value>>(mapping, piece);
      });
      return status;
    });
  }

 private:
  using Map = Mapping<Formula, kInputs>;
  using Tiles = TileAxes<kOperands>;

  static constexpr int kThreads = 256;
  // Below this many elements, a second launch costs more than packs save.
  static constexpr int64_t kWorthTwoLaunches = 1 << 20;

  template <class T>
  Status LaunchPiece(const Map& mapping, const Piece& piece) const {
    if constexpr (!std::is_same_v<T, bool>) {
      if (!uniform_) return LaunchMixed<Compute<T>>(mapping, piece);
      if (Map packed = mapping; FitsPacks<T>(piece, packed)) {
        const int64_t width = piece.axes[0].size;
        const int64_t tail = width % kPackSize<T>;
        if (tail == 0) return LaunchPacks<T>(packed, piece);
        if (width > tail && piece.size() >= kWorthTwoLaunches) {
          INFINI_OPS_RETURN_IF_ERROR(
              LaunchPacks<T>(packed, piece.Slice(0, 0, width - tail)));
          return LaunchElements<T>(mapping, piece.Slice(0, width - tail, tail));
        }
      }
    }
    if constexpr (!std::is_integral_v<T>) {
      for (int axis = 1; axis < piece.rank; ++axis) {
        if (Map tiled = mapping; FitsTiles<T>(piece, axis, tiled)) {
          return LaunchTiles<T>(tiled, piece, axis);
        }
      }
    }
    return LaunchElements<T>(mapping, piece);
  }

  template <class T>
  static bool HasPacks(const Piece& piece, int operand, int axis) {
    return piece.axes[axis].strides[operand] == sizeof(T) &&
           piece.IsAligned(operand, kPackBytes, axis);
  }

  // These two also note in `mapping` how the kernel is to read each input.
  template <class T>
  static bool FitsPacks(const Piece& piece, Map& mapping) {
    for (int i = 0; i < kInputs; ++i) {
      if (mapping.access[i] == Access::kImmediate ||
          HasPacks<T>(piece, i + 1, 0))
        continue;
      if (piece.axes[0].strides[i + 1] != 0) return false;
      mapping.access[i] = Access::kRepeated;
    }
    return HasPacks<T>(piece, 0, 0);
  }

  template <class T>
  static bool FitsTiles(const Piece& piece, int axis, Map& mapping) {
    for (int i = 0; i < kInputs; ++i) {
      if (mapping.access[i] == Access::kImmediate ||
          HasPacks<T>(piece, i + 1, 0))
        continue;
      if (!HasPacks<T>(piece, i + 1, axis)) return false;
      mapping.access[i] = Access::kAcross;
    }
    return HasPacks<T>(piece, 0, 0) && piece.axes[0].size % kPackSize<T> == 0 &&
           piece.axes[axis].size % kPackSize<T> == 0;
  }

  template <class T>
  Status LaunchPacks(const Map& mapping, Piece piece) const {
    piece.axes[0].size /= kPackSize<T>;
    for (int64_t& stride : piece.axes[0].strides) stride *= kPackSize<T>;
    return Launch(device_, MapPacks<T, kPackSize<T>, 1, Formula, kInputs>,
                  DivideUp(piece.size(), kThreads), kThreads, mapping,
                  Indexer<kOperands>(piece));
  }

  template <class T>
  Status LaunchTiles(const Map& mapping, Piece piece, int axis) const {
    Tiles tiles;
    tiles.columns = std::exchange(piece.axes[0].size, 1) / kPackSize<T>;
    tiles.rows = std::exchange(piece.axes[axis].size, 1) / kPackSize<T>;
    const int64_t column_tiles = DivideUp(tiles.columns, Tiles::kSide);
    const int64_t row_tiles = DivideUp(tiles.rows, Tiles::kSide);
    tiles.column_tiles = Divisor(column_tiles);
    tiles.row_tiles = Divisor(row_tiles);
    std::copy_n(piece.axes[0].strides.begin(), kOperands, tiles.column_strides);
    std::copy_n(piece.axes[axis].strides.begin(), kOperands, tiles.row_strides);
    const dim3 block(Tiles::kWarpColumns, Tiles::kSide,
                     Tiles::kSide / Tiles::kWarpColumns);
    return Launch(device_, MapTiles<T, Formula, kInputs>,
                  column_tiles * row_tiles * piece.size(), block, mapping,
                  Indexer<kOperands>(piece), tiles);
  }

  // Integers are too rare in odd layouts to earn a kernel for each dtype.
  template <class T>
  Status LaunchElements(const Map& mapping, const Piece& piece) const {
    if constexpr (std::is_integral_v<T>) {
      return LaunchMixed<Compute<T>>(mapping, piece);
    } else {
      constexpr int kUnroll = 4;
      return Launch(device_, MapPacks<T, 1, kUnroll, Formula, kInputs>,
                    DivideUp(piece.size(), kUnroll * kThreads), kThreads,
                    mapping, Indexer<kOperands>(piece));
    }
  }

  template <class V>
  Status LaunchMixed(const Map& mapping, const Piece& piece) const {
    return Launch(device_, MapMixed<V, Formula, kInputs>,
                  DivideUp(piece.size(), kThreads), kThreads, mapping,
                  Indexer<kOperands>(piece), types_);
  }

  Loop loop_;
  int device_;
  MixedTypes<kOperands> types_;
  bool on_host_[kOperands];
  bool uniform_ =
      true;  // Whether all operands on the device have the result's dtype.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_CUH_
