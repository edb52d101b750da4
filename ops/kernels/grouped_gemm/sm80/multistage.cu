// A grouped GEMM on the multistage mainloop. The weights are operand A.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/gemm/sm80/multistage_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/grouped_gemm/sm80/dequantizer.cuh"
#include "ops/kernels/grouped_gemm/sm80/float8_widener.cuh"
#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {
namespace {

template <int kRows, class Decoder>
struct Shared {
  typename multistage::Mainloop<kRows, Decoder>::Shared mainloop;
  RowResults results[kRows];
};

template <int kRows, class Decoder>
INFINI_OPS_INLINE void MultiplyTile(const GroupedGemm& p, Tile tile,
                                    Decoder decoder) {
  using Mainloop = multistage::Mainloop<kRows, Decoder>;
  auto& shared = vendor::DynamicShared<Shared<kRows, Decoder>>();
  const int bytes = p.k * sizeof(typename Decoder::T);
  const multistage::LineLoader<typename Mainloop::TileA> weights(
      bytes / Decoder::kCompression, [&](int line) {
        const int64_t column = tile.left + line;
        return column < p.n ? p.weights[tile.expert][p.WeightRowOf(column)].data
                            : nullptr;
      });
  const multistage::LineLoader<typename Mainloop::TileB> rows(
      bytes, [&](int line) {
        const int64_t row = tile.RowOf(p, line);
        return row < 0 ? nullptr : p.InputOf(row).data;
      });
  if (threadIdx.x < kRows)
    shared.results[threadIdx.x] = RowResults::Of(p, tile.RowOf(p, threadIdx.x));
  Mainloop::Run(shared.mainloop, bytes, weights, rows, decoder);
  const int first = Mainloop::FirstRow();
  tile.count = min(tile.count - first, Mainloop::OwnRows());
  Epilogue(
      p, tile, multistage::kColumns, shared.results + first,
      [&](int i, int j) { return shared.mainloop.accumulators[first + i][j]; });
}

template <int kRows, class Decoder>
__global__ void __launch_bounds__(multistage::kThreads, 2)
    MultistageKernel(const __grid_constant__ GroupedGemm p,
                     const __grid_constant__ Divisor group_packs) {
  if constexpr (vendor::kHasMma) {
    ForEachTile(p, kRows, multistage::kColumns, [&](const Tile& tile) {
      if constexpr (std::is_same_v<Decoder, Float8Widener>) {
        MultiplyTile<kRows>(p, tile, Decoder(p, tile));
      } else if constexpr (Decoder::kCompression == 1) {
        MultiplyTile<kRows>(p, tile, Decoder());
      } else {
        MultiplyTile<kRows>(p, tile, Decoder(p, tile, group_packs));
      }
    });
  }
}

template <int kRows, class Decoder>
Status LaunchMultistage(const GroupedGemm& p) {
  const int64_t group_bytes = p.quant.ByteOf(p.quant.group_size);
  return multistage::Mainloop<kRows, Decoder>::Launch(
      p.whole_out->device().index(), MultistageKernel<kRows, Decoder>,
      GridOfTiles(p, kRows, multistage::kColumns),
      p.k * sizeof(typename Decoder::T), sizeof(Shared<kRows, Decoder>), p,
      Divisor(std::max<int64_t>(group_bytes / kPackBytes, 1)));
}

template <class Decoder, int kMostRows = 128>
Status RunWithDecoder(const GroupedGemm& p) {
  const int64_t rows = p.row_map.block_size;
  return rows <= 16   ? LaunchMultistage<16, Decoder>(p)
         : rows <= 64 ? LaunchMultistage<64, Decoder>(p)
                      : LaunchMultistage<kMostRows, Decoder>(p);
}

}  // namespace

bool SupportsMultistage(const GroupedGemm& p) {
  const DataType dtype = p.input.first.dtype;
  return !IsPacked(p) &&
         (kHalves.contains(dtype) || IsFloat8(dtype) ||
          (dtype == DataType::kInt8 && p.k <= kMostInt8K)) &&
         IsInPacks(p) && p.quant.ByteOf(p.quant.group_size) % kPackBytes == 0 &&
         vendor::PropertiesOf(p.whole_out->device().index()).has_mma;
}

Status RunMultistage(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  // Widened operands leave no registers for taller tiles.
  auto* run = IsFloat8(p.input.first.dtype)
                  ? RunWithDecoder<Float8Widener, /*kMostRows=*/64>
                  : RunWithDecoder<multistage::Plain<int8_t>>;
  VisitDataType<kHalves>(p.input.first.dtype, [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    run = p.quant.bits == 4   ? RunWithDecoder<Dequantizer<T, 4>>
          : p.quant.bits == 8 ? RunWithDecoder<Dequantizer<T, 8>>
                              : RunWithDecoder<multistage::Plain<T>>;
  });
  return run(p);
}

}  // namespace infini::ops::gpu
