// The weights are the wide factor of a staged product.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/grouped_gemm/sm80/dequantizer.cuh"
#include "ops/kernels/grouped_gemm/sm80/tensor_cores.h"

namespace infini::ops::gpu {
namespace {

template <int kRows, class Decoder>
struct Shared {
  typename staged::Product<kRows, Decoder>::Shared product;
  RowResults results[kRows];
};

template <int kRows, class Decoder>
INFINI_OPS_INLINE void ProjectTile(const Projection& p, Tile tile,
                                   Decoder decoder) {
  using Product = staged::Product<kRows, Decoder>;
  auto& shared = vendor::DynamicShared<Shared<kRows, Decoder>>();
  const int bytes = p.depth * sizeof(typename Decoder::T);
  const staged::Lines<typename Product::Wide> weights(
      bytes / Decoder::kCompression, [&](int line) {
        const int64_t column = tile.left + line;
        return column < p.columns ? p.weights[tile.expert][column].data
                                  : nullptr;
      });
  const staged::Lines<typename Product::Tall> rows(bytes, [&](int line) {
    const int64_t row = tile.RowOf(p, line);
    return row < 0 ? nullptr : p.InputOf(row).data;
  });
  if (threadIdx.x < kRows)
    shared.results[threadIdx.x] = RowResults::Of(p, tile.RowOf(p, threadIdx.x));
  Product::Run(shared.product, bytes, weights, rows, decoder);
  const int first = Product::FirstRow();
  tile.count = min(tile.count - first, Product::OwnRows());
  WriteTile(p, tile, staged::kColumns, shared.results + first,
            [&](int i, int j) { return shared.product.sums[first + i][j]; });
}

template <int kRows, class Decoder>
__global__ void __launch_bounds__(staged::kThreads, 2)
    StagedKernel(const __grid_constant__ Projection p,
                 const __grid_constant__ Divisor group_packs) {
  if constexpr (vendor::kHasMma) {
    ForEachTile(p, kRows, staged::kColumns, [&](const Tile& tile) {
      if constexpr (Decoder::kCompression == 1) {
        ProjectTile<kRows>(p, tile, Decoder());
      } else {
        ProjectTile<kRows>(p, tile, Decoder(p, tile, group_packs));
      }
    });
  }
}

template <int kRows, class Decoder>
Status ProjectBy(const Projection& p) {
  const int64_t group_bytes = p.packing.ByteOf(p.packing.group_size);
  return staged::Product<kRows, Decoder>::Launch(
      p.whole_out->device().index(), StagedKernel<kRows, Decoder>,
      GridOfTiles(p, kRows, staged::kColumns),
      p.depth * sizeof(typename Decoder::T), sizeof(Shared<kRows, Decoder>), p,
      Divisor(std::max<int64_t>(group_bytes / kPackBytes, 1)));
}

template <class Decoder>
Status ProjectWith(const Projection& p) {
  const int64_t rows = p.routing.block_size;
  return rows <= 16   ? ProjectBy<16, Decoder>(p)
         : rows <= 64 ? ProjectBy<64, Decoder>(p)
                      : ProjectBy<128, Decoder>(p);
}

}  // namespace

Status ProjectInStages(const Projection& p) {
  auto* project = ProjectWith<staged::Plain<int8_t>>;
  VisitDataType<kHalves>(p.input.first.dtype, [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    project = p.packing.bits == 4   ? ProjectWith<Dequantizer<T, 4>>
              : p.packing.bits == 8 ? ProjectWith<Dequantizer<T, 8>>
                                    : ProjectWith<staged::Plain<T>>;
  });
  return project(p);
}

}  // namespace infini::ops::gpu
