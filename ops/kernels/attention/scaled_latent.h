// A token of DeepSeek V3.2's float8 MLA cache, which vLLM calls "fp8_ds_mla".

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SCALED_LATENT_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SCALED_LATENT_H_

namespace infini::ops {

// 512 e4m3 values, then a float32 scale for each 128 of them, and then the 64
// rotated elements in bfloat16. The offsets are in bytes.
struct ScaledLatent {
  static constexpr int kLatentSize = 512;
  static constexpr int kRopeSize = 64;
  static constexpr int kGroupSize = 128;
  static constexpr int kGroups = kLatentSize / kGroupSize;

  static constexpr int kScalesOffset = kLatentSize;
  static constexpr int kRopeOffset = kScalesOffset + 4 * kGroups;
  static constexpr int kBytes = kRopeOffset + 2 * kRopeSize;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SCALED_LATENT_H_
