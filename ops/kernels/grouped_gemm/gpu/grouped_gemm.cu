#include <cstdint>
#include <cstdlib>

#include "ops/kernels/gemm/gpu/simt_mainloop.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"

#ifdef INFINI_OPS_GPU_IS_NVIDIA
#include "ops/kernels/grouped_gemm/sm80/tensor_cores.h"
#endif

namespace infini::ops::gpu {
namespace {

constexpr int kSide = TileProduct::kSide;
constexpr DataTypeSet kFactors = {DataType::kInt8,       DataType::kFloat8E4M3,
                                  DataType::kFloat8E5M2, DataType::kFloat16,
                                  DataType::kBFloat16,   DataType::kFloat32};

INFINI_OPS_INLINE float FloatAt(Strip strip, int64_t i) {
  return LoadAs<float, kFactors>(strip.From(i).data, strip.dtype);
}

INFINI_OPS_INLINE float WeightAt(const Projection& p, int64_t expert,
                                 int64_t column, int64_t k) {
  const Packing& packing = p.packing;
  const Strip line = p.weights[expert][column];
  if (packing.bits == 0) return FloatAt(line, k);
  const int64_t group = k / packing.group_size;
  const int code = packing.Unpack(*line.From(packing.ByteOf(k)).data, k);
  const Strip scales = packing.scales[expert][column];
  float weight =
      (code - packing.ZeroOf(expert, column, group)) *
      LoadAs<float, kHalfAndSingle>(scales.From(group).data, scales.dtype);
  VisitElement<kHalves>(scales.dtype, [&](auto* type) {
    weight =
        CastTo<float>(CastTo<std::remove_pointer_t<decltype(type)>>(weight));
  });
  return weight;
}

INFINI_OPS_INLINE bool IsAlongLines(const Grid& grid) {
  return std::abs(grid.first.stride) <= std::abs(grid.stride);
}

// Takes any layout and dtype, on any vendor's GPU.
__global__ void __launch_bounds__(TileProduct::kThreads)
    ProjectTiles(const Projection p) {
  __shared__ RowResults results[kSide];
  __shared__ Strip inputs[kSide];
  __shared__ float sums[kSide][kSide + 1];
  ForEachTile(p, kSide, kSide, [&](const Tile& tile) {
    if (threadIdx.x < kSide) {
      const int64_t row = tile.RowOf(p, threadIdx.x);
      results[threadIdx.x] = RowResults::Of(p, row);
      inputs[threadIdx.x] = p.InputOf(row < 0 ? 0 : row);
    }
    __syncthreads();
    TileProduct::Run<float>(
        p.depth,
        TileProduct::Of(
            tile.count, IsAlongLines(p.input),
            [&](int i, int64_t k) { return FloatAt(inputs[i], k); }),
        TileProduct::Of(p.columns - tile.left, IsAlongLines(p.weights.first),
                        [&](int j, int64_t k) {
                          return WeightAt(p, tile.expert, tile.left + j, k);
                        }),
        [&](int i, int j, float sum) { sums[i][j] = sum; });
    __syncthreads();
    WriteTile(p, tile, kSide, results,
              [&](int i, int j) { return sums[i][j]; });
  });
}

}  // namespace

Status Project(const Projection& p, const Config& config) {
  if (p.whole_out->numel() == 0) return {};
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
#ifdef INFINI_OPS_GPU_IS_NVIDIA
  if (config.implementation_index() != 1) {
    INFINI_OPS_ASSIGN_OR_RETURN(done, ProjectOnTensorCores(p));
    if (done) return {};
  }
#endif
  return Launch(p.whole_out->device().index(), ProjectTiles,
                GridOfTiles(p, kSide, kSide), TileProduct::kThreads, p);
}

}  // namespace infini::ops::gpu
