// A pack of weights goes from memory straight into two products. That shuffles
// the depth, but alike for both factors.

#include <algorithm>
#include <cstdint>

#include "ops/common/projection/gpu/tiles.cuh"
#include "ops/common/projection/nvidia/tensor_cores.h"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/card.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarps = 8, kThreads = kWarps * vendor::kWarpWidth;
constexpr int kRows = 16, kColumns = 16;  // Of a warp.
constexpr int kUnroll = 4;  // Packs of a column that a thread loads at once.
constexpr int kStep = 4 * kPackBytes;

struct Plan {
  int bytes;   // Of a column.
  int splits;  // Warps that share a column, along the depth.
};

// Adds this warp's share of the depth to `sums`, which has a tensor core's
// result for each 8 rows.
template <class T, class Sum>
INFINI_OPS_INLINE void Accumulate(const Projection& p, const Plan& plan,
                                  const Tile& tile, int64_t left, int split,
                                  Sum (&sums)[2][4]) {
  const char *rows[2], *lines[2];
  int64_t columns[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int line = 8 * i + Lane() / 4;
    const int64_t row = tile.RowOf(p, line);
    rows[i] = row < 0 ? nullptr : p.InputOf(row).data;
    columns[i] = left + line < p.columns ? left + line : p.columns - 1;
    lines[i] = p.weights[tile.expert][columns[i]].data;
  }
  const bool has_second = vendor::AnyLane(rows[1] != nullptr);
  if (!has_second && !vendor::AnyLane(rows[0] != nullptr)) return;
#pragma unroll 1
  for (int start = split * kUnroll * kStep; start < plan.bytes;
       start += plan.splits * kUnroll * kStep) {
    const auto place = [&](int u) {
      return start + u * kStep + Lane() % 4 * kPackBytes;
    };
    uint4 packs[kUnroll][2] = {};
#pragma unroll
    for (int n = 0; n < 2 * kUnroll; ++n) {
      const int u = n % kUnroll, i = n / kUnroll;
      if (place(u) < plan.bytes)
        packs[u][i] = vendor::LoadOnce(lines[i] + place(u));
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      const uint4 low = packs[u][0], high = packs[u][1];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        if (i == 1 && !has_second) continue;
        const uint4 x = rows[i] && place(u) < plan.bytes ? ReadAt<uint4>(rows[i] + place(u)) : uint4{};
        vendor::Mma<T>(sums[i], {low.x, high.x, low.y, high.y}, x.x, x.y);
        vendor::Mma<T>(sums[i], {low.z, high.z, low.w, high.w}, x.z, x.w);
      }
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    FewRowsKernel(const __grid_constant__ Projection p,
                  const __grid_constant__ Plan plan) {
  if constexpr (vendor::kHasMma) {
    using Sum = vendor::SumOf<T>;
    __shared__ Sum
        of_warps[kWarps][kRows][kColumns + 4];  // 4 spreads the banks.
    __shared__ RowResults results[kRows];
    const int warp = threadIdx.x / vendor::kWarpWidth;
    const int width = kWarps / plan.splits * kColumns;
    ForEachTile(p, kRows, width, [&](const Tile& tile) {
      Sum sums[2][4] = {};
      Accumulate<T>(p, plan, tile,
                          tile.left + warp / plan.splits * kColumns,
                          warp % plan.splits, sums);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        of_warps[warp][i / 4 * 8 + Lane() % 4 * 2 + i % 2]
                [i / 2 % 2 * 8 + Lane() / 4] = sums[i / 4][i % 4];
      }
      if (threadIdx.x < kRows)
        results[threadIdx.x] = RowResults::Of(p, tile.RowOf(p, threadIdx.x));
      __syncthreads();
      WriteTile(p, tile, width, results, [&](int i, int j) {
        Sum total = 0;
        for (int split = 0; split < plan.splits; ++split)
          total +=
              of_warps[j / kColumns * plan.splits + split][i][j % kColumns];
        return total;
      });
    });
  }
}

template <class T>
Status ProjectBy(const Projection& p) {
  const int bytes = p.depth * sizeof(T);
  int splits = kWarps;
  while (splits > 1 && bytes < splits * 2 * kUnroll * kStep) splits /= 2;
  const Plan plan{bytes, splits};
  return Launch(p.whole_out->device().index(), FewRowsKernel<T>,
                GridOfTiles(p, kRows, kWarps / splits * kColumns), kThreads, p,
                plan);
}

}  // namespace

Status ProjectFewRows(const Projection& p) {
  auto* project = ProjectBy<int8_t>;
  VisitDataType<kHalves>(p.input.first.dtype, [&](auto dtype) {
    project = ProjectBy<Element<decltype(dtype)::value>>;
  });
  return project(p);
}

}  // namespace infini::ops::gpu
