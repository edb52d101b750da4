// Quantizes tokens into the slots of a paged cache of ScaledLatent.

#ifndef INFINI_OPS_OPS_KERNELS_KV_CACHE_SCALED_LATENTS_H_
#define INFINI_OPS_OPS_KERNELS_KV_CACHE_SCALED_LATENTS_H_

#include <cmath>
#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/attention/scaled_latent.h"
#include "platforms/portable/arrays.h"
#include "platforms/portable/float8.h"

namespace infini::ops {

// As a `kv_cache_dtype`.
inline constexpr std::string_view kScaledLatentName = "fp8_ds_mla";

inline constexpr float kLargestLatent =
    Float8Format::Saturating(DataType::kFloat8E4M3).limit;
inline constexpr float kLeastLatentScale = 0x1p-126f;

// Takes the largest size in a group.
INFINI_OPS_HOST_DEVICE float LatentScale(float largest) {
  return fmaxf(largest / kLargestLatent, kLeastLatentScale);
}

struct ScaledLatentJob {
  static ScaledLatentJob Of(const Tensor& latents, const Tensor& ropes,
                            const Tensor& slots, const Tensor& cache) {
    return {View2D::Of(latents), View2D::Of(ropes), View1D::Along(slots),
            slots.size(0),       View2D::Of(cache), ByteStride(cache, 1),
            cache.size(0),       cache.size(1),     cache.device().index()};
  }

  // Returns the bytes of a slot.
  constexpr View1D At(int64_t block, int64_t place) const {
    return View2D{cache[block], slot_stride}[place];
  }

  View2D latents, ropes;
  View1D slots;
  int64_t tokens;
  View2D cache;  // The first slot of each block.
  int64_t slot_stride, blocks, block_size;
  int device;
};

// The cache must have a slot.
namespace cpu {
Status WriteScaledLatents(const ScaledLatentJob& job);
}  // namespace cpu

namespace gpu {
Status WriteScaledLatents(const ScaledLatentJob& job);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_KV_CACHE_SCALED_LATENTS_H_
