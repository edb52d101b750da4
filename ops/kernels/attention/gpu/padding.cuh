// The results of padding tokens: the packed ones that belong to no sequence.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_PADDING_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_PADDING_CUH_

#include <cmath>
#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {

// `kInPacks` needs heads that are whole aligned packs of a half type.
template <bool kInPacks>
INFINI_OPS_INLINE void ClearToken(const Attention& attention, int64_t token) {
  constexpr int kLanes = kInPacks ? 8 : vendor::kWarpWidth;  // For a head.
  constexpr int kCount = kInPacks ? kPackSize<uint16_t> : 1;
  for (int64_t head = Lane() / kLanes; head < attention.heads;
       head += vendor::kWarpWidth / kLanes) {
    for (int64_t i = Lane() % kLanes * kCount; i < attention.value_size;
         i += kLanes * kCount) {
      char* const to = attention.out.At(0, token, head, i);
      kInPacks ? Pack<uint16_t>::Filled(0).Store(to)
               : StoreAs<kFloats>(0.f, to, attention.dtype);
    }
    if (attention.lse && Lane() % kLanes == 0)
      *reinterpret_cast<float*>(attention.lse.At(0, token, head)) = -INFINITY;
  }
}

// Each block gives it as many whole `warps`, numbered from 0. It writes no
// token of a sequence, so it may run beside the attention itself.
template <bool kInPacks>
INFINI_OPS_INLINE void ClearPadding(const Attention& attention, int warp,
                                    int warps) {
  if (!attention.query_starts) return;
  const auto start = [&](int64_t index) {
    return Clamped(attention.query_starts(index), 0, attention.query_capacity);
  };
  // Every token from `begin` to `end` is in a sequence, even if starts fall.
  const int64_t begin = start(0);
  int64_t end = max(begin, start(attention.batch));
  if (end - begin == attention.query_capacity) return;
#pragma unroll 8
  for (int64_t i = Lane(); i <= attention.batch; i += vendor::kWarpWidth)
    end = max(end, start(i));
  end = AcrossLanes(end, [](int64_t a, int64_t b) { return max(a, b); });
  // If they do, a token before `begin` may be in one too.
  const auto is_in_a_sequence = [&](int64_t token) {
    bool found = false;
    for (int64_t i = Lane(); i < attention.batch; i += vendor::kWarpWidth)
      found |= start(i) <= token && token < start(i + 1);
    return vendor::AnyLane(found);
  };

  const int64_t others = attention.query_capacity - (end - begin);
  for (int64_t i = blockIdx.x * warps + warp; i < others;
       i += gridDim.x * warps) {
    if (i < begin && is_in_a_sequence(i)) continue;
    ClearToken<kInPacks>(attention, i < begin ? i : i + (end - begin));
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_PADDING_CUH_
