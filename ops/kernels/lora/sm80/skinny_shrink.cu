// The shrink of a decode batch. Its few tiles are small and long, so all warps
// of a cluster lie along K. A pack goes from memory straight into two MMAs:
// that shuffles K, but alike for both operands.

#include <cstdint>

#include "ops/kernels/lora/gpu/epilogue.cuh"
#include "ops/kernels/lora/sm80/kernels.h"
#include "ops/kernels/lora/sm80/warp_scheduler.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/nvidia/device_properties.cuh"
#include "platforms/nvidia/mma.cuh"
#include "platforms/nvidia/streaming.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

constexpr int kSide = 16;  // A tile's tokens, and its columns.
static_assert(kThreads == kSide * kSide);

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
      packs[u][i] = lines[i] && place < bytes
                        ? vendor::LoadOnce(lines[i] + place)
                        : uint4{};
    }
#pragma unroll
    for (int n = 0; n < 2 * kUnroll; ++n) {
      const int band = n % 2, u = n / 2;
      const uint4 low = packs[u][0], high = packs[u][1], x = packs[u][2 + band];
      vendor::Mma<T>(sums[band], {low.x, high.x, low.y, high.y}, x.x, x.y);
      vendor::Mma<T>(sums[band], {low.z, high.z, low.w, high.w}, x.z, x.w);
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

template <class T, class Scheduler>
__global__ void __launch_bounds__(kThreads, 2)
    SkinnyShrinkKernel(const __grid_constant__ LoraGemm p,
                       const Scheduler scheduler) {
  if constexpr (vendor::kHasMma) {
    __shared__ typename Scheduler::Shared shared;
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

template <class T, class Scheduler>
Status LaunchShrink(const LoraGemm& p) {
  const Scheduler scheduler(p, p.ColumnTiles(kSide));
  const int64_t room =
      Knob("ROOM", 4) * vendor::PropertiesOf(p.device).sm_count;
  int splits = 1;
  while (splits < vendor::MaxClusterBlocks(p.device) &&
         splits * kBlockBytes < p.k * sizeof(T) &&
         2 * splits * scheduler.tiles() <= room)
    splits *= 2;
  return scheduler.Launch(p.device, SkinnyShrinkKernel<T, Scheduler>, splits,
                          /*shared_bytes=*/0, p, scheduler);
}

}  // namespace
}  // namespace lora

bool SupportsSkinnyShrink(const LoraGemm& p) {
  return p.is_shrink && kHalves.contains(p.input_dtype()) && IsInPacks(p) &&
         p.tokens > lora::Knob("FEW", 4) &&
         p.tokens <= lora::Knob("SKINNY", 256) &&
         vendor::PropertiesOf(p.device).has_mma;
}

Status RunSkinnyShrink(const LoraGemm& p) {
  using Scheduler = lora::WarpScheduler<lora::kSide>;
  if (!lora::Knob("WARP", 1))  // KNOB
    return lora::LaunchShrink<vendor::BFloat16, lora::TileScheduler<16>>(
        p);  // KNOB
  return p.input_dtype() == DataType::kFloat16
             ? lora::LaunchShrink<vendor::Float16, Scheduler>(p)
             : lora::LaunchShrink<vendor::BFloat16, Scheduler>(p);
}

}  // namespace infini::ops::gpu
