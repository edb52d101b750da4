// The results of stray tokens: packed ones that belong to no sequence.

#ifndef INFINI_OPS_OPS_COMMON_ATTENTION_GPU_STRAYS_CUH_
#define INFINI_OPS_OPS_COMMON_ATTENTION_GPU_STRAYS_CUH_

#include <cmath>
#include <cstdint>

#include "ops/common/attention/attention.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"

namespace infini::ops::gpu {

// In each block, `warps` call it, with numbers from 0. Each clears one head of
// a token at a time.
INFINI_OPS_INLINE void ClearStrays(const Attention& attention, int warp,
                                   int warps) {
  if (!attention.query_starts) return;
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
  for (int64_t row = blockIdx.x * warps + warp; row < strays * attention.heads;
       row += gridDim.x * warps) {
    const int64_t stray = row / attention.heads, head = row % attention.heads;
    const int64_t token = stray < begin ? stray : stray + (end - begin);
    for (int64_t i = Lane(); i < attention.value_size; i += vendor::kWarpWidth)
      StoreAs<kFloats>(0.f, attention.out.At(0, token, head, i),
                       attention.dtype);
    if (attention.lse && Lane() == 0)
      *reinterpret_cast<float*>(attention.lse.At(0, token, head)) = -INFINITY;
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_COMMON_ATTENTION_GPU_STRAYS_CUH_
