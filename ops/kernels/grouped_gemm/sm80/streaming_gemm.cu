#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm80/streaming_mainloop.cuh"
#include "platforms/gpu/workspace.h"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {
namespace {

using streaming::kColumns;
using streaming::kThreads;

// Above this, one matrix is faster dequantized.
constexpr int64_t kMostDenseRows = 256;

constexpr int BlocksPerSm(int rows) { return rows <= 16 ? 4 : 2; }

// The blocks of a cluster split K. Each then adds up and writes some of the
// rows. All of the kernels share this code.
__device__ __noinline__ void Finish(const GroupedGemm& p, Tile tile,
                                    const float (*sums)[kColumns + 4],
                                    const RowResults* results) {
  const int own = (tile.count + gridDim.y - 1) / gridDim.y,
            first = blockIdx.y * own;
  tile.count = min(tile.count - first, own);
  Epilogue(p, tile, kColumns, results + first, [&](int i, int j) {
    const float* const sum = &sums[first + i][j];
    if (gridDim.y == 1) return *sum;
    float parts[vendor::kMaxClusterBlocks] = {}, total = 0;
#pragma unroll
    for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
      if (block < gridDim.y) parts[block] = *vendor::InBlock(sum, block);
    }
#pragma unroll
    for (const float part : parts) total += part;
    return total;
  });
}

template <int kLayout, class T, int kRows>
__global__ void __launch_bounds__(kThreads, BlocksPerSm(kRows))
    StreamingKernel(const __grid_constant__ GroupedGemm p) {
  using Mainloop = streaming::Mainloop<kLayout, T, kRows>;
  auto& shared = vendor::DynamicShared<typename Mainloop::Shared>();
  const auto meet = [] {
    gridDim.y > 1 ? vendor::ClusterSync() : __syncthreads();
  };
  if constexpr (vendor::kHasMma) {
    ForEachTile(p, kRows, kColumns, [&](const Tile& tile) {
      Mainloop::Run(p, tile, shared);
      meet();
      Finish(p, tile, shared.sums, shared.results);
      meet();
    });
  }
}

// Copies each row's input to `to`, in the order of its expert's columns.
__global__ void __launch_bounds__(kThreads)
    GatherInputs(const __grid_constant__ GroupedGemm p, uint16_t* const to) {
  const int64_t across = DivideUp(p.k, kThreads);
  vendor::GridDependencySync();
  for (int64_t i = blockIdx.x; i < p.row_map.UsedSlots() * across;
       i += gridDim.x) {
    const int64_t slot = i / across,
                  place = i % across * kThreads + threadIdx.x;
    const int64_t expert = p.row_map.ExpertOf(slot / p.row_map.block_size);
    const int64_t row = p.row_map.RowOf(slot);
    if (expert < 0 || row < 0 || place >= p.k) continue;
    to[row * p.k + place] = ReadAt<uint16_t>(
        p.InputOf(row).From(p.packed.ColumnAt(expert, place)).data);
  }
}

template <int kLayout, class T, int kRows>
Status LaunchWithRows(const GroupedGemm& p) {
  constexpr int kBytes =
      sizeof(typename streaming::Mainloop<kLayout, T, kRows>::Shared);
  constexpr int kDepth =
      streaming::Shape{layouts::kAll[kLayout], kRows}.depth();
  const int device = p.whole_out->device().index();
  const vendor::DeviceProperties properties = vendor::PropertiesOf(device);
  if constexpr (kRows > 8) {
    if (p.row_map.block_size <= kRows / 2 ||
        kBytes > properties.MaxSharedBytes())
      return LaunchWithRows<kLayout, T, kRows / 2>(p);
  }
  const int64_t tiles = GridOfTiles(p, kRows, kColumns);
  const int room = properties.sm_count *
                   std::min(BlocksPerSm(kRows),
                            properties.sm_shared_bytes / (kBytes + 1024));
  const int64_t most = std::min<int64_t>(
      {vendor::MaxClusterBlocks(device), room / tiles, p.k / (2 * kDepth)});
  int splits = 1;
  while (2 * splits <= most) splits *= 2;
  return LaunchWithShared(device, StreamingKernel<kLayout, T, kRows>,
                          dim3(tiles, splits), kThreads, kBytes, p);
}

Status LaunchStreaming(const GroupedGemm& p) {
  return layouts::VisitIndex(p.packed.layout, [&](auto index) {
    constexpr int kLayout = decltype(index)::value;
    if constexpr (layouts::kAll[kLayout].codes != Codes::kFloat32) {
      return p.input.first.dtype == DataType::kFloat16
                 ? LaunchWithRows<kLayout, vendor::Float16, 64>(p)
                 : LaunchWithRows<kLayout, vendor::BFloat16, 64>(p);
    }
    return Status();
  });
}

size_t GatheredBytes(const GroupedGemm& p) {
  const View1D& input = p.input.first;
  const bool is_in_packs =
      input.IsArrayOf(input.dtype) &&
      (reinterpret_cast<intptr_t>(input.data) | p.input.stride) % kPackBytes ==
          0;
  return is_in_packs && !p.packed.is_irregular
             ? 0
             : p.row_map.rows * p.k * sizeof(uint16_t);
}

}  // namespace

bool SupportsStreamingGemm(const GroupedGemm& p) {
  return IsPacked(p) && kHalves.contains(p.input.first.dtype) &&
         p.packed.layout.codes != Codes::kFloat32 && p.packed.IsAligned() &&
         0 < p.k && p.k < 1 << 27 &&
         (p.row_map.experts.data || p.row_map.rows <= kMostDenseRows) &&
         (!p.gate.has_halves() || p.n % (2 * kPanelRows) == 0) &&
         vendor::PropertiesOf(p.whole_out->device().index()).has_mma;
}

size_t StreamingGemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(GatheredBytes(p));
}

Status RunStreamingGemm(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(p.ClearIfRouted(RunCopies));
  if (GatheredBytes(p) == 0) return LaunchStreaming(p);
  const int device = p.whole_out->device().index();
  const Workspace workspace(device, GatheredBytes(p));
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  INFINI_OPS_RETURN_IF_ERROR(Launch(
      device, GatherInputs, GridFor(p.row_map.slots * DivideUp(p.k, kThreads)),
      kThreads, p, reinterpret_cast<uint16_t*>(workspace.data())));
  GroupedGemm gathered = p;
  gathered.input = {{workspace.data(), 2, p.input.first.dtype}, 2 * p.k};
  gathered.row_map.top_k = 1;
  return LaunchStreaming(gathered);
}

}  // namespace infini::ops::gpu
