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

// Of a block of slots. For more, a matrix is faster dequantized.
constexpr int64_t kMostRows = 256;

int64_t BlocksOf(const RowMap& row_map) {
  return DivideUp(row_map.slots, row_map.block_size);
}

constexpr int BlocksPerSm(int rows) { return rows <= 16 ? 4 : 2; }

// The blocks of a cluster split K, and then take the rows in turn. A thread
// adds up and writes one column.
template <class T>
INFINI_OPS_INLINE void ReduceAndWrite(const GroupedGemm& p, const Tile& tile,
                                      const float (*sums)[kColumns + 4],
                                      const RowResults* rows) {
  static_assert(kThreads == kColumns);
  const int64_t column = tile.left + threadIdx.x;
  const bool is_real = column < p.n, is_gated = p.gate.defined();
  const float bias =
      p.bias.data && is_real
          ? CastTo<float>(ReadAt<T>(
                p.BiasOf(tile.expert).From(p.WeightRowOf(column)).data))
          : -0.0f;
  const int64_t offset = (column >> is_gated) * p.out.outer.first.stride;
#pragma unroll 1
  for (int i = blockIdx.y; i < tile.count; i += gridDim.y) {
    const RowResults row = rows[i];
    if (!row.data) continue;
    const float* const own = &sums[i][threadIdx.x];
    float parts[vendor::kMaxClusterBlocks] = {*own}, result = 0;
#pragma unroll
    for (int block = 0; block < vendor::kMaxClusterBlocks; ++block) {
      if (gridDim.y > 1 && block < gridDim.y)
        parts[block] = *vendor::InBlock(own, block);
    }
#pragma unroll
    for (const float part : parts) result += part;
    result = result * row.factor + (p.scales_bias ? bias * row.factor : bias);
    if (is_gated)
      result = ApplyGate(p.gate, result, vendor::ShuffleXor(result, 1));
    if (is_real && !(is_gated && column % 2))
      WriteAt(row.data + offset, CastTo<T>(result));
  }
}

// A block takes one tile. Along z lie the blocks of slots, and along x each
// one's `parts` of kRows, for every range of columns.
template <int kLayout, class T, int kRows>
__global__ void __launch_bounds__(kThreads, BlocksPerSm(kRows))
    StreamingKernel(const __grid_constant__ GroupedGemm p,
                    const unsigned parts) {
  using Mainloop = streaming::Mainloop<kLayout, T, kRows>;
  auto& shared = vendor::DynamicShared<typename Mainloop::Shared>();
  const int size = p.row_map.block_size, top = blockIdx.x % parts * kRows;
  Tile tile{0, int64_t{blockIdx.z} * size + top,
            int64_t{blockIdx.x / parts} * kColumns, 0};
  vendor::GridDependencySync();
  tile.expert = p.row_map.ExpertOf(blockIdx.z);
  tile.count = min(p.row_map.UsedSlots() - tile.first_slot,
                   int64_t{min(kRows, size - top)});
  if (tile.expert < 0 || tile.count <= 0) return;
  if constexpr (vendor::kHasMma) {
    Mainloop::Run(p, tile, shared);
    gridDim.y > 1 ? vendor::ClusterSync() : __syncthreads();
    ReduceAndWrite<T>(p, tile, shared.sums, shared.results);
    // The others may still be reading this block's sums.
    if (gridDim.y > 1) vendor::RelaxedClusterSync();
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
  const unsigned parts = DivideUp(p.row_map.block_size, kRows);
  dim3 grid(parts * DivideUp(p.n, kColumns), 1, BlocksOf(p.row_map));
  const int64_t tiles =
      int64_t{grid.x} * std::min<int64_t>(grid.z, p.row_map.rows);
  const int room = properties.sm_count *
                   std::min(BlocksPerSm(kRows),
                            properties.sm_shared_bytes / (kBytes + 1024));
  const int64_t most = std::min<int64_t>(
      {vendor::MaxClusterBlocks(device), room / tiles, p.k / (2 * kDepth)});
  while (2 * grid.y <= most) grid.y *= 2;
  return LaunchWithShared(device, StreamingKernel<kLayout, T, kRows>, grid,
                          kThreads, kBytes, p, parts);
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
  const RowMap& rows = p.row_map;
  const bool fits_grid = 0 < p.k && std::max(p.n, p.k) < 1 << 27 &&
                         rows.block_size <= kMostRows && 0 < rows.slots &&
                         BlocksOf(rows) < 1 << 16;
  return IsPacked(p) && kHalves.contains(p.input.first.dtype) &&
         p.packed.layout.codes != Codes::kFloat32 && p.packed.IsAligned() &&
         fits_grid && (!p.gate.has_halves() || p.n % (2 * kPanelRows) == 0) &&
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
