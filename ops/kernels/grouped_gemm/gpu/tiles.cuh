// The tile scheduler and the epilogue of a grouped GEMM. Only the device knows
// how many slots are in use.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_TILES_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_TILES_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/activation/functors.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {

// Slots of one block, and a range of columns.
struct Tile {
  // Negative for padding.
  INFINI_OPS_INLINE int64_t RowOf(const GroupedGemm& p, int i) const {
    return i < count ? p.row_map.RowOf(first_slot + i) : -1;
  }

  int64_t expert, first_slot, left;
  int count;
};

// Enough blocks for a tile each, unless some blocks of slots are all padding.
inline int GridOfTiles(const GroupedGemm& p, int height, int width) {
  const RowMap& row_map = p.row_map;
  const int64_t blocks = std::clamp<int64_t>(row_map.blocks(), 1, row_map.rows);
  return GridFor(blocks * DivideUp(row_map.block_size, height) *
                 DivideUp(p.n, width));
}

// Calls `run(tile)` for this block's tiles. Those that run together lie in a
// group of `swizzle` rows, and so share both operands in the cache. Each column
// of a group starts one further down, so that no block keeps getting the short
// tiles.
template <class Index, class Run>
INFINI_OPS_INLINE void VisitTiles(const GroupedGemm& p, int height, int width,
                                  Index swizzle, Run run) {
  const auto least = [](Index a, Index b) { return a < b ? a : b; };
  const Index slots = p.row_map.UsedSlots(), size = p.row_map.block_size;
  const Index across = DivideUp(p.n, width);
  // A small batch is one row of tiles, and waits for no division.
  const Index per_block = size <= height ? 1 : (size + height - 1) / height;
  const Index down =
      (slots <= size ? 1 : (slots + size - 1) / size) * per_block;
  for (Index i = blockIdx.x; i < down * across; i += gridDim.x) {
    Index column = i, block = 0, first = 0;
    if (down > 1) {
      const Index top = i / (swizzle * across) * swizzle,
                  within = i - top * across;
      const Index group = least(swizzle, down - top);
      column = within / group;
      const Index part = top + (within + column) % group;
      block = part / per_block;
      first = block * size + part % per_block * height;
    }
    const Index end = least(slots, (block + 1) * size);
    if (first >= end) continue;
    const Tile tile{p.row_map.ExpertOf(block), first, int64_t{column} * width,
                    static_cast<int>(least(height, end - first))};
    if (tile.expert >= 0) run(tile);
  }
}

// The same for a kernel whose threads all work on each tile.
template <class Run>
INFINI_OPS_INLINE void ForEachTile(const GroupedGemm& p, int height, int width,
                                   Run run) {
  vendor::GridDependencySync();
  VisitTiles<int64_t>(p, height, width, /*swizzle=*/16, [&](const Tile& tile) {
    run(tile);
    __syncthreads();
  });
}

// What all results of a row share.
struct RowResults {
  // Null data for padding.
  static INFINI_OPS_INLINE RowResults Of(const GroupedGemm& p, int64_t row) {
    if (row < 0) return {};
    return {p.out[row].data, p.FactorOf(row)};
  }

  char* data;
  float factor;
};

template <class Sum>
INFINI_OPS_INLINE void GatedEpilogue(const GroupedGemm& p, const Tile& tile,
                                     int width, const RowResults* rows,
                                     Sum sum) {
  const int across = width / 2, j = threadIdx.x % across * 2;
  const int64_t column = tile.left + j;
  if (column >= p.n) return;
  const auto bias_of = [&](int64_t column) {
    return p.bias.data
               ? ReadFloat(
                     p.BiasOf(tile.expert).From(p.WeightRowOf(column)).data,
                     p.bias.dtype)
               : -0.0f;
  };
  const float gate_bias = bias_of(column), up_bias = bias_of(column + 1);
  const View1D& out = p.out.outer.first;
#pragma unroll 1
  for (int i = threadIdx.x / across; i < tile.count; i += blockDim.x / across) {
    const RowResults row = rows[i];
    if (!row.data) continue;
    StoreAs<kHalfAndSingle>(
        ApplyGate<float>(p.gate, sum(i, j) * row.factor + gate_bias,
                         sum(i, j + 1) * row.factor + up_bias),
        row.data + column / 2 * out.stride, out.dtype);
  }
}

// Writes a tile from `sum(i, j)`, its dot products, which may also be asked for
// columns past the last. `width` is a power of two, and each thread keeps the
// same few columns.
template <class Sum>
INFINI_OPS_INLINE void Epilogue(const GroupedGemm& p, const Tile& tile,
                                int width, const RowResults* rows, Sum sum) {
  if (p.gate.defined()) return GatedEpilogue(p, tile, width, rows, sum);
  constexpr int kSize = 4;
  const int across = width / kSize, j = threadIdx.x % across * kSize;
  const int top = threadIdx.x / across;
  const int64_t column = tile.left + j, rest = p.n - column;
  if (rest <= 0 || top >= tile.count) return;
  const View1D& out = p.out.outer.first;
  const auto factors =
      p.column_factors.data
          ? LoadFirst<float, kSize>(p.column_factors.From(column), rest)
          : Pack<float, kSize>::Filled(1);
  VisitElement<kHalfAndSingle>(out.dtype, [&](auto* type) {
    using T = std::remove_pointer_t<decltype(type)>;
    const auto biases =
        p.bias.data
            ? LoadFirst<T, kSize>(p.BiasOf(tile.expert).From(column), rest)
            : Pack<T, kSize>::Filled(CastTo<T>(-0.0f));
    for (int i = top; i < tile.count; i += blockDim.x / across) {
      const RowResults row = rows[i];
      if (!row.data) continue;
      const float of_bias = p.scales_bias ? row.factor : 1;
      const auto results = Pack<T, kSize>::From([&](int k) {
        return CastTo<T>(static_cast<float>(sum(i, j + k)) * row.factor *
                             factors[k] +
                         CastTo<float>(biases[k]) * of_bias);
      });
      StoreFirst(results, View1D{row.data, out.stride}.From(column), rest);
    }
  });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_TILES_CUH_
