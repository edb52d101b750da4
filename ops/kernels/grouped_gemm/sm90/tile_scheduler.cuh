// The persistent GEMM's tile scheduler. One warp runs ahead of the others, and
// looks up each tile's rows, factors and biases.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_TILE_SCHEDULER_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_TILE_SCHEDULER_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/grouped_gemm/sm90/shared.cuh"

namespace infini::ops::gpu::persistent {

template <class Run>
INFINI_OPS_INLINE void ForEachTile(const GroupedGemm& p, const Plan& plan,
                                   Run run) {
  VisitTiles<uint32_t>(p, plan.height, plan.width(), plan.swizzle, run);
}

INFINI_OPS_INLINE void CopyLater(float& to, const void* from) {
  vendor::CopyWordAsync(vendor::SharedAddress(&to), from);
}

// The loads of one kind are all under way together.
INFINI_OPS_INLINE void DescribeRows(const GroupedGemm& p, const Plan& plan,
                                    const Tile& tile, TileInfo& info) {
  const RowMap& row_map = p.row_map;
  if (row_map.pairs.data) {
    constexpr int kEach = kMostHeight / vendor::kWarpWidth;
    int64_t rows[kEach];
#pragma unroll
    for (int n = 0; n < kEach; ++n) {
      const int i = min(n * vendor::kWarpWidth + Lane(), tile.count - 1);
      rows[n] = IndexAt(row_map.pairs, tile.first_slot + i);
    }
#pragma unroll
    for (int n = 0; n < kEach; ++n) {
      info.rows[n * vendor::kWarpWidth + Lane()] =
          0 <= rows[n] && rows[n] < row_map.rows ? rows[n] : -1;
    }
  }
  int count = 1;
  // The epilogues read 32 rows at a time, whatever the height.
#pragma unroll 1
  for (int i = Lane(); i - Lane() < plan.height; i += vendor::kWarpWidth) {
    const int row = i >= tile.count      ? -1
                    : row_map.pairs.data ? info.rows[i]
                                         : tile.first_slot + i;
    info.rows[i] = info.input_packs[TileInfo::PlaceOf(i)] = row;
    if (row < 0) continue;
    count = i + 1;
    const int token = row_map.top_k == 1 ? row : row / row_map.top_k;
    info.input_packs[TileInfo::PlaceOf(i)] =
        token * static_cast<int>(p.input.stride / kPackBytes);
    if (plan.input_scales)
      CopyLater(info.input_scales[i], plan.input_scales + token);
    if (p.row_factors.defined() &&
        p.row_factors.outer.first.dtype == DataType::kFloat32) {
      CopyLater(info.row_factors[i], p.row_factors[row].data);
    } else {
      info.row_factors[i] = p.FactorOf(row);
    }
  }
  count = vendor::MaxOfLanes(count);
  if (Lane() == 0) info.count = count, info.left = tile.left;
}

INFINI_OPS_INLINE void DescribeColumns(const GroupedGemm& p, const Tile& tile,
                                       TileInfo& info) {
#pragma unroll
  for (int j = Lane(); j < kColumns; j += vendor::kWarpWidth) {
    const int64_t row = p.WeightRowOf(min(tile.left + j, p.n - 1));
    if (p.column_factors.data) {
      CopyLater(info.column_factors[j], p.column_factors.From(row).data);
    } else {
      info.column_factors[j] = 1;
    }
    info.biases[j] =
        p.bias.data ? LoadAs<float, kHalfAndSingle>(
                          p.BiasOf(tile.expert).From(row).data, p.bias.dtype)
                    : -0.0f;
  }
}

INFINI_OPS_INLINE void ScheduleTiles(const GroupedGemm& p, const Plan& plan,
                                     Shared& shared) {
  Cursor infos(shared.tiles, kTileInfos);
  ForEachTile(p, plan, [&](const Tile& tile) {
    const int stage = infos.AwaitEmpty();
    DescribeRows(p, plan, tile, shared.tile_infos[stage]);
    DescribeColumns(p, tile, shared.tile_infos[stage]);
    vendor::CommitCopies();
    vendor::AwaitCopies<0>();
    shared.tiles.filled[stage].Arrive();
  });
  const int stage = infos.AwaitEmpty();
  if (Lane() == 0) shared.tile_infos[stage].count = 0;
  shared.tiles.filled[stage].Arrive();
}

// Calls `run(info, count)` for each tile that the scheduler describes.
template <class Run>
INFINI_OPS_INLINE void ForEachTileInfo(Shared& shared, Run run) {
  for (Cursor infos(shared.tiles, kTileInfos);;) {
    const int stage = infos.AwaitFilled();
    const int count = vendor::WarpUniform(shared.tile_infos[stage].count);
    if (count == 0) return;
    run(shared.tile_infos[stage], count);
    shared.tiles.emptied[stage].Arrive();
  }
}

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_TILE_SCHEDULER_CUH_
