// The device code behind the elementwise launcher. Operand 0 is the output.

#ifndef INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_KERNELS_CUH_
#define INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_KERNELS_CUH_

#include <array>
#include <cstdint>
#include <utility>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/tasks.cuh"
#include "platforms/portable/functor.h"

namespace infini::ops::gpu {

// How a kernel reads an input.
enum class Access : uint8_t {
  kAlong,      // Its elements lie side by side where the output's do.
  kAcross,     // They lie side by side along the tile's other axis.
  kRepeated,   // One element serves a whole pack.
  kImmediate,  // It is a number from the host.
};

template <class Functor, int kInputs>
struct Mapping {
  // Applies the functor, with `read(i)` for each input that is in memory.
  template <class V, class Read>
  INFINI_OPS_INLINE V Apply(Read read) const {
    return Apply<V>(read, std::make_integer_sequence<int, kInputs>());
  }

  template <class V, class Read, int... kInput>
  INFINI_OPS_INLINE V Apply(Read read,
                            std::integer_sequence<int, kInput...>) const {
    return functor((access[kInput] == Access::kImmediate
                        ? immediates[kInput].template As<V>()
                        : CastTo<V>(read(kInput)))...);
  }

  template <class T, int kSize>
  INFINI_OPS_INLINE Pack<T, kSize> ApplyToPacks(
      const std::array<Pack<T, kSize>, kInputs>& in) const {
    return Pack<T, kSize>::From([&](int k) {
      return CastTo<T>(Apply<Compute<T>>([&](int i) { return in[i][k]; }));
    });
  }

  Functor functor;
  Access access[kInputs];
  Constant immediates[kInputs];
};

// Operands of one dtype, in packs of `kSize` elements.
template <class T, int kSize, class Functor, int kInputs>
struct MapPacks {
  using Elements = Pack<T, kSize>;
  using Loaded = std::array<Elements, kInputs>;

  static constexpr int kOperands = kInputs + 1;
  // More loads in flight than the wait needs make the memory a little slower.
  static constexpr int kUnroll =
      kSize == 1                                           ? 4
      : kIsSlow<Functor> && kInputs == 1 && sizeof(T) == 2 ? 2
                                                           : 1;

  INFINI_OPS_INLINE Loaded Load(const Addresses<kOperands>& at) const {
    Loaded in = {};
#pragma unroll
    for (int i = 0; i < kInputs; ++i) {
      if (mapping.access[i] == Access::kAlong) {
        in[i] = Elements::Load(at[i + 1]);
      } else if (kSize > 1 && mapping.access[i] == Access::kRepeated) {
        in[i] = Elements::Filled(*reinterpret_cast<const T*>(at[i + 1]));
      }
    }
    return in;
  }

  INFINI_OPS_INLINE void Store(const Addresses<kOperands>& at,
                               Loaded in) const {
#pragma unroll
    for (Elements& pack : in) pack = pack.Now();
    mapping.ApplyToPacks(in).Store(at[0]);
  }

  Mapping<Functor, kInputs> mapping;
};

// The two axes of a tile: the output is contiguous along the columns, and the
// transposed inputs along the rows.
template <int kOperands>
struct TileAxes {
  // A block's threads along each. It spans 256 bytes either way, which the
  // first warp to read them fetches for all.
  static constexpr int kSide = 16;

  uint32_t columns;  // In squares.
  uint32_t rows;
  Divisor column_tiles;
  Divisor row_tiles;
  int64_t column_strides[kOperands];
  int64_t row_strides[kOperands];
};

// Operands of one dtype, some of them transposed. A thread takes a square of
// elements, a pack wide, and transposes it in its registers.
template <class T, class Functor, int kInputs>
__global__ void MapTiles(Mapping<Functor, kInputs> mapping,
                         Indexer<kInputs + 1> planes,
                         TileAxes<kInputs + 1> axes) {
  constexpr int kSize = kPackSize<T>;
  uint32_t block = blockIdx.x;
  const uint32_t column =
      axes.column_tiles.Divide(block) * axes.kSide + threadIdx.x;
  const uint32_t row = axes.row_tiles.Divide(block) * axes.kSide + threadIdx.y;
  const Addresses<kInputs + 1> plane = planes(block);
  const auto corner = [&](int i) {
    return plane[i] +
           (column * axes.column_strides[i] + row * axes.row_strides[i]) *
               kSize;
  };
  vendor::GridDependencySync();
  if (column >= axes.columns || row >= axes.rows) return;

  Pack<T> in[kInputs][kSize] = {};
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    if (mapping.access[i] == Access::kImmediate) continue;
    const bool across = mapping.access[i] == Access::kAcross;
    const int64_t stride =
        across ? axes.column_strides[i + 1] : axes.row_strides[i + 1];
#pragma unroll
    for (int k = 0; k < kSize; ++k)
      in[i][k] = BitCast<Pack<T>>(
          vendor::LoadAndFetchAround(corner(i + 1) + k * stride));
  }
#pragma unroll
  for (int i = 0; i < kInputs; ++i) {
    if (mapping.access[i] == Access::kAcross) Transpose(in[i]);
  }
#pragma unroll
  for (int r = 0; r < kSize; ++r) {
    std::array<Pack<T>, kInputs> packs;
#pragma unroll
    for (int i = 0; i < kInputs; ++i) packs[i] = in[i][r].Now();
    mapping.ApplyToPacks(packs).Store(corner(0) + r * axes.row_strides[0]);
  }
}

template <int kOperands>
struct MixedTypes {
  DataType result;
  DataType of[kOperands];
};

// Operands of any dtypes, computed as `V`, an element at a time.
template <class V, class Functor, int kInputs>
struct MapMixed {
  static constexpr int kOperands = kInputs + 1;
  static constexpr int kUnroll = 1;

  INFINI_OPS_INLINE V Load(const Addresses<kOperands>& at) const {
    return mapping.template Apply<V>(
        [&](int i) { return LoadAs<V>(at[i + 1], types.of[i + 1]); });
  }

  INFINI_OPS_INLINE void Store(const Addresses<kOperands>& at, V result) const {
    if (std::is_integral_v<V> && types.result == DataType::kUInt64) {
      StoreAs(static_cast<uint64_t>(result), at[0], types.of[0]);
    } else {
      StoreAs(
          types.of[0] == types.result ? result : RoundTo(result, types.result),
          at[0], types.of[0]);
    }
  }

  Mapping<Functor, kInputs> mapping;
  MixedTypes<kOperands> types;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ELEMENTWISE_KERNELS_CUH_
