// The mainloop for float8. Tensor cores keep only about 14 bits of its sums, so
// each step's are added up in float32, with their block scales if there are
// any. Meanwhile the other warpgroup multiplies.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_FLOAT8_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_FLOAT8_MAINLOOP_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"

namespace infini::ops::gpu::persistent {

inline constexpr WeightLayout kFloat8Layout = layouts::Float8(kStepBytes);

// Packed weights are multiplied as they lie. So in each 16 columns, the inputs
// must have this one at `place`.
constexpr int PackedColumnAt(int place) {
  return place / 4 * 2 + place % 2 * 8 + place / 2 % 2;
}

template <bool kPacked>
struct Float8Mainloop {
  using Sum = float;
  static constexpr int kHeight = kMostHeight;
  static constexpr bool kIsPacked = kPacked, kMayBeScaled = !kPacked;
  static constexpr bool kServesExperts = kPacked, kHasInputScales = kPacked;

  static INFINI_OPS_INLINE void Run(Consumer& c, int count,
                                    float (&sums)[kHeight / 2]) {
    const bool is_scaled = kMayBeScaled && c.p.block_scales.defined();
    WithHeight(count, [&](auto height) {
      constexpr int kAtOnce = height < 128 ? height : 128;
#pragma unroll 1
      for (int step = c.first; step < c.end; ++step) {
        const int weights = c.weights.AwaitFilled();
        uint32_t a[kSlices][4];
        float2 scales = {1, 1};
        LoadWeights(c.Weights(weights), c.warp, a, scales);
        const int inputs = c.inputs.AwaitFilled();
#pragma unroll
        for (int top = 0; top < height; top += kAtOnce) {
          float products[kAtOnce / 2];
          Multiply(a, c.Inputs(inputs) + top * kStepBytes, products);
          if (top == 0) c.weights.Release(weights);
          if (height == kAtOnce && is_scaled) {
            AddScaled(products, ScalesIn(c.Inputs(inputs), c.plan), sums);
            continue;
          }
#pragma unroll
          for (int i = 0; i < kAtOnce / 2; ++i) {
            float& sum = sums[top / 2 + i];
            sum = MulAdd(products[i], i / 2 % 2 ? scales.y : scales.x, sum);
          }
        }
        __syncwarp();
        c.inputs.Release(inputs);
      }
    });
  }

 private:
  static INFINI_OPS_INLINE void LoadWeights(const char* stage, int warp,
                                            uint32_t (&a)[kSlices][4],
                                            float2& scales) {
    if constexpr (kPacked) {
      constexpr int kTileBytes = kFloat8Layout.tile_bytes();
      // The lane's two rows of each word, and then of the scales.
      const auto* const rows =
          reinterpret_cast<const uint2*>(stage + warp * kTileBytes) +
          Lane() / 4;
#pragma unroll
      for (int i = 0; i < 2 * kSlices; ++i) {
        const uint2 words = rows[(4 * i + Lane() % 4) * kPanelRows / 2];
        a[i / 2][i % 2 * 2] = words.x;
        a[i / 2][i % 2 * 2 + 1] = words.y;
      }
      scales = reinterpret_cast<const float2*>(
          rows)[kStepBytes / 4 * kPanelRows / 2];
    } else {
      const uint32_t row =
          vendor::SharedAddress(stage) + (warp * 16 + Lane() % 16) * kStepBytes;
#pragma unroll
      for (int i = 0; i < kSlices; ++i) {
        vendor::LoadMatrices(
            a[i], row + ((2 * i + Lane() / 16) ^ Lane() % 8) * kPackBytes);
      }
    }
    vendor::FenceOperands(a);
  }

  template <int kCount>
  static INFINI_OPS_INLINE void Multiply(const uint32_t (&a)[kSlices][4],
                                         const char* inputs,
                                         float (&products)[kCount]) {
    vendor::WgmmaFence();
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      vendor::Wgmma<vendor::E4M3, 2 * kCount, true>(
          products, a[i], OperandAt(inputs) + i * kSliceBytes, i > 0);
    }
    vendor::WgmmaCommit();
    vendor::WgmmaWait<0>();
    vendor::FenceOperands(products);
  }

  template <int kCount>
  static INFINI_OPS_INLINE void AddScaled(const float (&products)[kCount],
                                          const float* of_rows, float* sums) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto scales =
          Pack<float>::Load(of_rows + i / 8 * 16 + Lane() % 4 * 4);
      sums[i] = MulAdd(products[i], scales[i / 4 % 2 * 2 + i % 2], sums[i]);
    }
  }
};

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_FLOAT8_MAINLOOP_CUH_
