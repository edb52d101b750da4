// The shrink of a decode batch. Its few tiles are small and long, so all warps
// of a cluster lie along K. A pack goes from memory straight into two MMAs:
// that shuffles K, but alike for both operands.

#include <cstdint>

#include "ops/kernels/lora/gpu/epilogue.cuh"
#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/gpu/tile_scheduler.cuh"
#include "ops/kernels/lora/sm80/kernels.h"
#include "ops/kernels/lora/sm80/split_k.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

constexpr int kSide = 16;  // A tile's tokens, and its columns.
static_assert(kThreads == kSide * kSide);
using Scheduler = TileScheduler<kSide>;

// A quad of lanes loads `kUnroll` steps of a line at once.
constexpr int kUnroll = 4, kStep = 4 * kPackBytes;
constexpr int kBlockBytes = kWarps * kUnroll * kStep;

// Returns the block's part of the sum that is this thread's in the tile.
template <class T>
INFINI_OPS_INLINE float Multiply(const LoraGemm& p, const Tile& tile,
                                 const LoraGemm::Slice& slice, int left) {
  const int warp = threadIdx.x / vendor::kWarpWidth, quad = Lane() / 4;
  const char* lines[4];  // Two columns, and two tokens. Null for zeros.
#pragma unroll
  for (int i = 0, line = quad; i < 2; ++i, line += 8) {
    lines[i] = left + line < slice.n
                   ? slice.weights[tile.adapter][left + line].data
                   : nullptr;
    lines[2 + i] =
        line < tile.count ? slice.input[tile.tokens[line]].data : nullptr;
  }
  const int bytes = p.k * sizeof(T);
  float sums[2][4] = {};
#pragma unroll 1
  for (int start = blockIdx.y * kBlockBytes + warp * kUnroll * kStep;
       start < bytes; start += gridDim.y * kBlockBytes) {
    uint4 packs[kUnroll][4];
#pragma unroll
    for (int n = 0; n < 4 * kUnroll; ++n) {
      const int i = n / kUnroll, u = n % kUnroll;
      const int place = start + u * kStep + Lane() % 4 * kPackBytes;
      packs[u][i] =
          vendor::LoadOnce(lines[i] + place, lines[i] && place < bytes);
    }
    const int ahead = start + gridDim.y * kBlockBytes + Lane() % 4 * kStep;
#pragma unroll
    for (const char* line : lines)
      if (line && ahead < bytes && gridDim.y > 1)
        vendor::PrefetchLine(line + ahead);
#pragma unroll
    for (int n = 0; n < 2 * kUnroll; ++n) {
      const int m_tile = n % 2, u = n / 2;
      const uint4 low = packs[u][0], high = packs[u][1],
                  x = packs[u][2 + m_tile];
      vendor::Mma<T>(sums[m_tile], {low.x, high.x, low.y, high.y}, x.x, x.y);
      vendor::Mma<T>(sums[m_tile], {low.z, high.z, low.w, high.w}, x.z, x.w);
    }
  }

  __shared__ float of_warps[kWarps][kSide][kSide + 4];  // 4 spreads the banks.
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    of_warps[warp][i / 4 * 8 + Lane() % 4 * 2 + i % 2][i / 2 % 2 * 8 + quad] =
        sums[i / 4][i % 4];
  }
  __syncthreads();
  float total = 0;
#pragma unroll
  for (const auto& of_warp : of_warps)
    total += of_warp[threadIdx.x / kSide][threadIdx.x % kSide];
  return total;
}

// Returns the cluster's sum of `multiply()` in its first block.
template <class Multiply>
INFINI_OPS_INLINE float ReduceSplitK(Multiply multiply) {
  __shared__ vendor::Mailbox mailbox;
  __shared__ float splits[vendor::kMaxClusterBlocks][kThreads];
  if (gridDim.y > 1) {
    if (threadIdx.x == 0) mailbox.Open();
    vendor::Mailbox::Announce();
  }
  const float own = multiply();
  if (gridDim.y == 1) return own;
  vendor::Mailbox::AwaitOpen();
  if (blockIdx.y > 0) {
    mailbox.Send(own, &splits[blockIdx.y][threadIdx.x], 0);
    return 0;
  }
  mailbox.Receive(0, (gridDim.y - 1) * sizeof(splits[0]));
  float total = own;
#pragma unroll
  for (int i = 1; i < vendor::kMaxClusterBlocks; ++i)
    if (i < gridDim.y) total += splits[i][threadIdx.x];
  return total;
}

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    SkinnyShrinkKernel(const __grid_constant__ LoraGemm p,
                       const Scheduler scheduler) {
  if constexpr (vendor::kHasMma) {
    __shared__ Scheduler::Shared shared;
    const Tile tile = scheduler.FindTile(p, shared);
    if (tile.count == 0) return;
    const LoraGemm::ColumnTile at = p.ColumnTileAt(tile.column_tile, kSide);
    const LoraGemm::Slice& slice = p.slices[at.slice];
    float result = 0;
    if (tile.adapter >= 0) {
      result = p.scaling * ReduceSplitK([&] {
                 return Multiply<T>(p, tile, slice, at.left);
               });
    }
    const int row = threadIdx.x / kSide;
    const int column = at.left + threadIdx.x % kSide;
    if (blockIdx.y == 0 && row < tile.count && column < slice.n)
      Write(result, slice.out[tile.tokens[row]].From(column));
  }
}

}  // namespace
}  // namespace lora

bool SupportsSkinnyShrink(const LoraGemm& p) {
  // Each tile of columns reads the tokens again.
  const int64_t column_tiles = p.ColumnTiles(lora::kSide);
  return p.is_shrink && kHalves.contains(p.input_dtype()) && IsInPacks(p) &&
         (column_tiles == 1 || p.tokens * column_tiles <= 2048) &&
         !SuitsBgmv(p) && vendor::PropertiesOf(p.device).has_mma;
}

Status RunSkinnyShrink(const LoraGemm& p) {
  const lora::Scheduler scheduler(p, p.ColumnTiles(lora::kSide));
  return scheduler.Launch(
      p.device,
      p.input_dtype() == DataType::kFloat16
          ? lora::SkinnyShrinkKernel<vendor::Float16>
          : lora::SkinnyShrinkKernel<vendor::BFloat16>,
      lora::SplitsFor(p, scheduler.tiles(), lora::kBlockBytes),
      /*shared_bytes=*/0, p, scheduler);
}

}  // namespace infini::ops::gpu
