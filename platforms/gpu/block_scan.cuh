#ifndef INFINI_OPS_PLATFORMS_GPU_BLOCK_SCAN_CUH_
#define INFINI_OPS_PLATFORMS_GPU_BLOCK_SCAN_CUH_

#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// In shared memory.
template <int kThreads>
struct alignas(kPackBytes) ScanStorage {
  static constexpr int kWarps = kThreads / vendor::kWarpWidth;
  int of_warps[kWarps];
};

// Returns the sum of `term` over the block's earlier threads. All `kThreads`
// call it, and sync before they do so again.
template <int kThreads>
INFINI_OPS_INLINE int ExclusiveScan(int term, ScanStorage<kThreads>& storage) {
  constexpr int kWarps = ScanStorage<kThreads>::kWarps;
  const int warp = threadIdx.x / vendor::kWarpWidth;
  int sum = SumUpToLane(term);
  if (Lane() == vendor::kWarpWidth - 1) storage.of_warps[warp] = sum;
  __syncthreads();
  const auto sums = Pack<int, kWarps>::Load(storage.of_warps);
#pragma unroll
  for (int i = 0; i < kWarps; ++i) sum += i < warp ? sums[i] : 0;
  return sum - term;
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_BLOCK_SCAN_CUH_
