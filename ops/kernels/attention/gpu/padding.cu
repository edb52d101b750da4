#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/gpu/padding.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / vendor::kWarpWidth;
constexpr int64_t kMaxBlocks = 256;  // Most calls have nothing to clear.

__global__ void __launch_bounds__(kThreads) ClearKernel(Attention attention) {
  vendor::GridDependencySync();
  ClearPadding</*kInPacks=*/false>(attention, threadIdx.x / vendor::kWarpWidth,
                                   kWarps);
}

}  // namespace

Status ClearPaddingTokens(const Attention& attention) {
  return Launch(
      attention.device, ClearKernel,
      std::min(DivideUp(attention.query_capacity, kWarps), kMaxBlocks),
      kThreads, attention);
}

}  // namespace infini::ops::gpu
