// The grouped GEMM for any vendor, on platforms/gpu/mma.cuh. The weights are
// operand A, so a warp has 16 of a tile's columns, and multiplies only the rows
// that there are. Few tiles are split along K, and a second kernel adds the
// splits up.

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/grouped_gemm/gpu/mma_inputs.cuh"
#include "ops/kernels/grouped_gemm/gpu/mma_weights.cuh"
#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace mma {
namespace {

constexpr int kColumns = kWarps * kSide;
constexpr int kSmBlocks = 2;

struct Plan {
  explicit Plan(const GroupedGemm& p)
      : layout(IsPacked(p) ? layouts::IndexOf(p.packed.layout.row_bytes())
                           : -1),
        stage_depth(StageDepth(p.packed.layout)),
        tiles(GridOfTiles(p, kRows, kColumns)),
        split_floats(p.row_map.rows * RoundUp(p.n, kColumns)) {
    constexpr int kLeastDepth = 512;
    const int blocks =
        kSmBlocks * vendor::SmCount(p.whole_out->device().index());
    const int64_t depth = DivideUp(p.k, std::max(blocks / tiles, 1));
    split_depth = RoundUp(std::max<int64_t>(depth, kLeastDepth), stage_depth);
    splits = DivideUp(p.k, split_depth);
  }

  size_t bytes() const {
    return splits > 1 ? sizeof(float) * splits * split_floats : 0;
  }

  INFINI_OPS_INLINE float* PartialOf(const GroupedGemm& p, int split,
                                     int64_t row, int64_t column) const {
    return partials + split * split_floats + row * RoundUp(p.n, kColumns) +
           column;
  }

  int layout, stage_depth, tiles, split_depth, splits;
  int64_t split_floats;
  float* partials = nullptr;  // [splits, rows, whole tiles of columns]
};

// Where gates come first, half of the warps have gates, and the others what
// those scale.
INFINI_OPS_INLINE int64_t FirstRowOf(const GroupedGemm& p, const Tile& tile,
                                     int warp) {
  if (!p.gate.has_halves()) return tile.left + warp * kSide;
  return tile.left / 2 + warp % (kWarps / 2) * kSide +
         warp / (kWarps / 2) * (p.n / 2);
}

// The tile's column of a warp's `row` of weights.
INFINI_OPS_INLINE int ColumnOf(const GroupedGemm& p, int warp, int row) {
  if (!p.gate.has_halves()) return warp * kSide + row;
  return 2 * (warp % (kWarps / 2) * kSide + row) + warp / (kWarps / 2);
}

template <class T, class Weights>
struct Stages {
  alignas(16) typename Inputs<T>::Stage inputs;
  alignas(16) typename Weights::Stage weights[kWarps];
};

template <class T, class Weights>
INFINI_OPS_INLINE void RunMainloop(const GroupedGemm& p, const Plan& plan,
                                   const Tile& tile, Stages<T, Weights>& stages,
                                   Sums* sums) {
  const int warp = threadIdx.x / vendor::kWarpWidth;
  const int begin = blockIdx.z * plan.split_depth;
  const int end = min(begin + plan.split_depth, static_cast<int>(p.k));
  Weights weights(p, tile.expert, FirstRowOf(p, tile, warp), begin);
  weights.LoadNext();
  Inputs<T> inputs(p, tile, plan.stage_depth);
  inputs.Load(begin);
#pragma unroll 1
  for (int start = begin; start < end; start += inputs.depth()) {
    const int next = min(start + inputs.depth(), end);
    // First, since they are needed first, and loads may return in order.
    inputs.Store(stages.inputs);
    if (next < end) inputs.Load(next);
    if ((start & (plan.stage_depth - 1)) == 0) {
      weights.Store(stages.weights[warp]);
      if (start + plan.stage_depth < end) weights.LoadNext();
    }
    __syncthreads();
#pragma unroll 1
    for (int step = start; step < next; step += kStep) {
      StepOperands operands;
      weights.Decode(stages.weights[warp], plan.layout, step, operands);
      inputs.Multiply(operands, &stages.inputs[step - start], sums);
    }
    __syncthreads();
  }
}

template <class T, class Weights>
__global__ void __launch_bounds__(kThreads, kSmBlocks)
    GemmKernel(const GroupedGemm p, const Plan plan) {
  union Shared {
    Stages<T, Weights> stages;
    float sums[kRows][kColumns + 4];  // The 4 spreads the banks.
  };
  __shared__ uint4 memory[sizeof(Shared) / sizeof(uint4)];
  __shared__ RowResults results[kRows];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  ForEachTile(p, kRows, kColumns, [&](const Tile& tile) {
    Sums sums[kRows / kSide] = {};
    RunMainloop(p, plan, tile, shared.stages, sums);
#pragma unroll
    for (int n = 0; n < kRows / kSide * kLaneSize; ++n) {
      const int i = n % kLaneSize, j = n / kLaneSize;
      const int column =
          ColumnOf(p, threadIdx.x / vendor::kWarpWidth, RowOf(i));
      shared.sums[j * kSide + mma::ColumnOf(i)][column] = sums[j][i];
    }
    if (threadIdx.x < kRows)
      results[threadIdx.x] = RowResults::Of(p, tile.RowOf(p, threadIdx.x));
    __syncthreads();
    if (plan.splits == 1) {
      return Epilogue(p, tile, kColumns, results,
                      [&](int i, int j) { return shared.sums[i][j]; });
    }
    const int j = threadIdx.x % kColumns;
    for (int i = threadIdx.x / kColumns; i < tile.count;
         i += kThreads / kColumns) {
      if (const int64_t row = tile.RowOf(p, i); row >= 0)
        *plan.PartialOf(p, blockIdx.z, row, tile.left + j) = shared.sums[i][j];
    }
  });
}

constexpr int kReducedRows = 8;  // Of a block.

__global__ void __launch_bounds__(kThreads)
    ReduceSplitKKernel(const GroupedGemm p, const Plan plan) {
  __shared__ RowResults results[kReducedRows];
  __shared__ int64_t rows[kReducedRows];
  ForEachTile(p, kReducedRows, kColumns, [&](const Tile& tile) {
    if (threadIdx.x < kReducedRows) {
      rows[threadIdx.x] = tile.RowOf(p, threadIdx.x);
      results[threadIdx.x] = RowResults::Of(p, rows[threadIdx.x]);
    }
    __syncthreads();
    Epilogue(p, tile, kColumns, results, [&](int i, int j) {
      float total = 0;
#pragma unroll 8
      for (int split = 0; split < plan.splits; ++split)
        total += *plan.PartialOf(p, split, rows[i], tile.left + j);
      return total;
    });
  });
}

template <class T>
auto KernelFor(const GroupedGemm& p) {
  // Q5_K and Q6_K come last but for float32, and need more registers.
  constexpr int kWide = layouts::IndexOf(layouts::kQ5K.row_bytes());
  constexpr int kEnd = std::size(layouts::kAll) - 1;
  if (!IsPacked(p)) return &GemmKernel<T, PlainWeights<T>>;
  return layouts::IndexOf(p.packed.layout.row_bytes()) < kWide
             ? GemmKernel<T, PackedWeights<T, 0, kWide, 160>>
             : GemmKernel<T, PackedWeights<T, kWide, kEnd, 224>>;
}

}  // namespace
}  // namespace mma

bool SupportsMmaGemm(const GroupedGemm& p) {
  // With more, dequantizing once for the BLAS is faster.
  constexpr int kMostDenseRows = 192;
  const DataType dtype = p.input.first.dtype;
  const bool has_weights =
      IsPacked(p) ? p.packed.IsAligned() && !p.packed.is_irregular &&
                        p.packed.layout.codes != Codes::kFloat32 &&
                        (!p.gate.has_halves() || p.n % (2 * kPanelRows) == 0)
                  : p.quant.bits == 0 && p.weights.first.first.dtype == dtype &&
                        HasRowsInPacks(p.weights.first, p.k, p.weights.stride);
  return kHalves.contains(dtype) && HasRowsInPacks(p.input, p.k) &&
         p.k < 1 << 24 && has_weights &&
         (p.row_map.experts.data || p.row_map.rows <= kMostDenseRows ||
          !SupportsDequantizingGemm(p) && !SupportsUnfusedGate(p));
}

size_t MmaGemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(mma::Plan(p).bytes());
}

Status RunMmaGemm(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  mma::Plan plan(p);
  const Workspace workspace(device, plan.bytes());
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  plan.partials = reinterpret_cast<float*>(workspace.data());
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  INFINI_OPS_RETURN_IF_ERROR(Launch(device,
                                    p.input.first.dtype == DataType::kFloat16
                                        ? mma::KernelFor<vendor::Float16>(p)
                                        : mma::KernelFor<vendor::BFloat16>(p),
                                    dim3(plan.tiles, 1, plan.splits),
                                    mma::kThreads, p, plan));
  if (plan.splits == 1) return {};
  return Launch(device, mma::ReduceSplitKKernel,
                GridOfTiles(p, mma::kReducedRows, mma::kColumns), mma::kThreads,
                p, plan);
}

}  // namespace infini::ops::gpu
