#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ops/common/attention/gpu/kernels.h"
#include "ops/common/attention/gpu/walk.cuh"
#include "platforms/gpu/element.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / vendor::kWarpWidth;
constexpr int64_t kMaxBlocks = 256;  // Most calls have nothing to clear.

// A warp clears one head of a token at a time.
__global__ void __launch_bounds__(kThreads) ClearKernel(Attention attention) {
  vendor::AwaitEarlierKernels();
  const auto start = [&](int64_t index) {
    return Clamped(attention.query_starts(index), 0, attention.query_capacity);
  };
  // Every token from `begin` to `end` is in a sequence, even if starts fall.
  const int64_t begin = start(0);
  int64_t end = begin;
  for (int64_t i = Lane(); i <= attention.batch; i += vendor::kWarpWidth)
    end = max(end, start(i));
  end = AcrossLanes(end, [](int64_t a, int64_t b) { return max(a, b); });

  const int64_t strays = attention.query_capacity - (end - begin);
  for (int64_t row = blockIdx.x * kWarps + threadIdx.x / vendor::kWarpWidth;
       row < strays * attention.heads; row += gridDim.x * kWarps) {
    const int64_t stray = row / attention.heads, head = row % attention.heads;
    const int64_t token = stray < begin ? stray : stray + (end - begin);
    for (int64_t i = Lane(); i < attention.value_size; i += vendor::kWarpWidth)
      StoreAs<kFloats>(0.f, attention.out.At(0, token, head, i),
                       attention.dtype);
    if (attention.lse && Lane() == 0)
      *reinterpret_cast<float*>(attention.lse.At(0, token, head)) = -INFINITY;
  }
}

}  // namespace

Status ClearStrayTokens(const Attention& attention) {
  const int64_t rows = attention.query_capacity * attention.heads;
  return Launch(attention.device, ClearKernel,
                std::min(DivideUp(rows, kWarps), kMaxBlocks), kThreads,
                attention);
}

}  // namespace infini::ops::gpu
