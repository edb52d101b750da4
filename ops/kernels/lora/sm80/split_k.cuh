#ifndef INFINI_OPS_OPS_KERNELS_LORA_SM80_SPLIT_K_CUH_
#define INFINI_OPS_OPS_KERNELS_LORA_SM80_SPLIT_K_CUH_

#include <cstdint>

#include "ops/kernels/lora/lora_gemm.h"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu::lora {

// Returns how many blocks share each tile's K. They leave `least_bytes` whole.
// Two blocks fit in an SM. Some tiles will be empty, which pairs can count on,
// but larger clusters are harder to place.
static inline int SplitsFor(const LoraGemm& p, int64_t tiles,
                            int64_t least_bytes) {
  const int sms = vendor::PropertiesOf(p.device).sm_count;
  int splits = 1;
  while (splits < vendor::MaxClusterBlocks(p.device) &&
         splits * least_bytes < p.k * SizeOf(p.weight_dtype()) &&
         2 * splits * tiles <= (splits == 1 ? 3 : 2) * sms)
    splits *= 2;
  return splits;
}

}  // namespace infini::ops::gpu::lora

#endif  // INFINI_OPS_OPS_KERNELS_LORA_SM80_SPLIT_K_CUH_
