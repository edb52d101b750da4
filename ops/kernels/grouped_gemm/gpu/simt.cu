#include <cstdint>

#include "ops/kernels/gemm/gpu/simt_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kSide = SimtMainloop::kSide;
constexpr DataTypeSet kFactors = {DataType::kInt8,       DataType::kFloat8E4M3,
                                  DataType::kFloat8E5M2, DataType::kFloat16,
                                  DataType::kBFloat16,   DataType::kFloat32};

INFINI_OPS_INLINE float FloatAt(View1D view, int64_t i) {
  return LoadAs<float, kFactors>(view.From(i).data, view.dtype);
}

INFINI_OPS_INLINE float WeightAt(const GroupedGemm& p, int64_t expert,
                                 int64_t column, int64_t k) {
  if (p.packed.defined()) return p.packed.At(expert, column, k);
  const QuantScheme& quant = p.quant;
  const View1D line = p.weights[expert][column];
  if (p.block_scales.defined())
    return FloatAt(line, k) *
           p.block_scales.OfWeight(column, k / BlockScales::kSide);
  if (quant.bits == 0) return FloatAt(line, k);
  const int64_t group = k / quant.group_size;
  const int code = quant.Unpack(*line.From(quant.ByteOf(k)).data, k);
  const View1D scales = quant.scales[expert][column];
  float weight =
      (code - quant.ZeroOf(expert, column, group)) *
      LoadAs<float, kHalfAndSingle>(scales.From(group).data, scales.dtype);
  VisitElement<kHalves>(scales.dtype, [&](auto* type) {
    weight =
        CastTo<float>(CastTo<std::remove_pointer_t<decltype(type)>>(weight));
  });
  return weight;
}

__global__ void __launch_bounds__(SimtMainloop::kThreads)
    SimtGroupedGemmKernel(const GroupedGemm p) {
  __shared__ RowResults results[kSide];
  __shared__ View1D inputs[kSide];
  __shared__ float sums[kSide][kSide + 1];
  ForEachTile(p, kSide, kSide, [&](const Tile& tile) {
    if (threadIdx.x < kSide) {
      const int64_t row = tile.RowOf(p, threadIdx.x);
      results[threadIdx.x] = RowResults::Of(p, row);
      inputs[threadIdx.x] = p.InputOf(row < 0 ? 0 : row);
    }
    __syncthreads();
    SimtMainloop::Run<float>(
        p.k,
        SimtMainloop::Of(tile.count, p.input,
                         [&](int i, int64_t k) {
                           const float input = FloatAt(
                               inputs[i], p.packed.ColumnAt(tile.expert, k));
                           if (!p.block_scales.defined()) return input;
                           return input * p.block_scales.OfInput(
                                              tile.first_slot + i,
                                              k / BlockScales::kSide);
                         }),
        SimtMainloop::Of(p.n - tile.left, p.weights.first,
                         [&](int j, int64_t k) {
                           return WeightAt(p, tile.expert,
                                           p.WeightRowOf(tile.left + j), k);
                         }),
        [&](int i, int j, float sum) { sums[i][j] = sum; });
    __syncthreads();
    Epilogue(p, tile, kSide, results, [&](int i, int j) { return sums[i][j]; });
  });
}

}  // namespace

Status RunSimtGroupedGemm(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  return Launch(p.whole_out->device().index(), SimtGroupedGemmKernel,
                GridOfTiles(p, kSide, kSide), SimtMainloop::kThreads, p);
}

}  // namespace infini::ops::gpu
