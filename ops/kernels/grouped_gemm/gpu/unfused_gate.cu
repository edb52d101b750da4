// A gated layer in two steps, where no fast kernel has the activation in its
// epilogue: the dequantizing GEMM writes float32 sums, which are then gated.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

constexpr int64_t kRowsAtOnce = 1024;
constexpr int kThreads = 256, kHeight = 8, kWidth = 2 * kThreads;

__global__ void __launch_bounds__(kThreads)
    GateKernel(const GroupedGemm p, const float* const sums) {
  __shared__ RowResults results[kHeight];
  ForEachTile(p, kHeight, kWidth, [&](const Tile& tile) {
    if (threadIdx.x < kHeight)
      results[threadIdx.x] = RowResults::Of(p, tile.RowOf(p, threadIdx.x));
    __syncthreads();
    GatedEpilogue(p, tile, kWidth, results, [&](int i, int j) {
      return sums[(tile.first_slot + i) * p.n + p.WeightRowOf(tile.left + j)];
    });
  });
}

GroupedGemm RowsFrom(GroupedGemm p, int64_t top) {
  p.row_map = RowMap{std::min(kRowsAtOnce, p.row_map.rows - top)};
  p.input.first = p.input[top];
  p.out.outer.first = p.out.outer[top];
  return p;
}

GroupedGemm Ungated(GroupedGemm p, char* sums) {
  p.gate = {};
  p.bias = {};
  p.out.outer = {{sums, sizeof(float), DataType::kFloat32},
                 p.n * SizeOf(DataType::kFloat32)};
  return p;
}

int64_t SumsBytes(const GroupedGemm& p) {
  return std::min(kRowsAtOnce, p.row_map.rows) * p.n * sizeof(float);
}

}  // namespace

bool SupportsUnfusedGate(const GroupedGemm& p) {
  return IsGated(p) && SupportsDequantizingGemm(Ungated(p, nullptr));
}

size_t UnfusedGateWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(SumsBytes(p), DequantizingGemmWorkspace(p));
}

Status RunUnfusedGate(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const Workspace sums(device, SumsBytes(p), DequantizingGemmWorkspace(p));
  INFINI_OPS_RETURN_IF_ERROR(sums.status());
  for (int64_t top = 0; top < p.row_map.rows; top += kRowsAtOnce) {
    const GroupedGemm part = RowsFrom(p, top);
    INFINI_OPS_RETURN_IF_ERROR(RunDequantizingGemm(Ungated(part, sums.data())));
    INFINI_OPS_RETURN_IF_ERROR(
        Launch(device, GateKernel, GridOfTiles(part, kHeight, kWidth), kThreads,
               part, reinterpret_cast<const float*>(sums.data())));
  }
  return {};
}

}  // namespace infini::ops::gpu
