#include "ops/kernels/kv_cache/scaled_latents.h"

#include <cstdint>

#include "platforms/gpu/element.cuh"
#include "platforms/gpu/indexer.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/quantize.cuh"

namespace infini::ops::gpu {
namespace {

using Slot = ScaledLatent;

// Each thread of a token has one rotated element, and a pack of the latent.
constexpr int kTokenThreads = Slot::kRopeSize;
constexpr int kSize = Slot::kLatentSize / kTokenThreads;
constexpr int kGroupLanes = Slot::kGroupSize / kSize;
constexpr int kBlockTokens = 2;
static_assert(kTokenThreads % vendor::kWarpWidth == 0 &&
                  vendor::kWarpWidth % kGroupLanes == 0,
              "A warp has whole groups of one token.");

template <class T>
INFINI_OPS_INLINE void StoreBytes(T value, View1D to) {
  StoreFirst(BitCast<Pack<uint8_t, sizeof(T)>>(value), to);
}

template <class T>
__global__ void QuantizeLatents(const ScaledLatentJob job,
                                const Divisor block_size) {
  const int thread = threadIdx.x % kTokenThreads;
  vendor::GridDependencySync();
  for (int64_t token =
           int64_t{blockIdx.x} * kBlockTokens + threadIdx.x / kTokenThreads;
       token < job.tokens; token += int64_t{gridDim.x} * kBlockTokens) {
    const int64_t slot = IndexAt(job.slots, token);
    const T rope = ReadAt<T>(job.ropes[token].From(thread).data);
    const Pack<T, kSize> latent =
        LoadFirst<T, kSize>(job.latents[token].From(thread * kSize), kSize);

    float largest = 0;
#pragma unroll
    for (int k = 0; k < kSize; ++k)
      largest = fmaxf(largest, fabsf(CastTo<float>(latent[k])));
    const float scale = LatentScale(AcrossLanes<kGroupLanes>(
        largest, [](float a, float b) { return fmaxf(a, b); }));
    if (slot < 0 || slot >= job.blocks * job.block_size) continue;

    uint32_t block = slot;
    const uint32_t place = block_size.Divide(block);
    const View1D to = job.At(block, place);
    StoreFirst(Encoded(Divided(latent, scale),
                       Float8Format::Saturating(DataType::kFloat8E4M3)),
               to.From(thread * kSize));
    if (thread % kGroupLanes == 0) {
      StoreBytes(scale, to.From(Slot::kScalesOffset +
                                thread / kGroupLanes * sizeof(scale)));
    }
    const auto rounded = CastTo<vendor::BFloat16>(rope);
    StoreBytes(rounded, to.From(Slot::kRopeOffset + thread * sizeof(rounded)));
  }
}

}  // namespace

Status WriteScaledLatents(const ScaledLatentJob& job) {
  if (job.tokens == 0) return {};
  Status status;
  VisitDataType<kHalfAndSingle>(job.latents.first.dtype, [&](auto dtype) {
    status =
        Launch(job.device, QuantizeLatents<Element<decltype(dtype)::value>>,
               GridFor(DivideUp(job.tokens, kBlockTokens)),
               kBlockTokens * kTokenThreads, job, Divisor(job.block_size));
  });
  return status;
}

}  // namespace infini::ops::gpu
