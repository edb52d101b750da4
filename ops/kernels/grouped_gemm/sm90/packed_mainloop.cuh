// The mainloop for packed weights and inputs of a half type. Each warp decodes
// its panel to registers, while the wgmmas of the step before still run.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PACKED_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PACKED_MAINLOOP_CUH_

#include <cstdint>
#include <iterator>

#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"
#include "ops/kernels/packed_weight/sm80/decoder.cuh"

namespace infini::ops::gpu::persistent {

using DecodedStep = uint32_t[2][2][4];  // Two chunks of two slices.

template <class T, int kLayout>
INFINI_OPS_INLINE void DequantizeStep(const char* panel, unsigned step,
                                      DecodedStep& a) {
  constexpr WeightLayout kOf = layouts::kAll[kLayout];
  constexpr unsigned kChunks = kOf.depth / kChunk;
  constexpr int kTileBytes = kOf.tile_bytes();
  const char* const tile = panel + 2 * step / kChunks * kTileBytes;
  const unsigned chunk = 2 * step % kChunks;
  Dequantize<kLayout, T>(tile, chunk, a[0]);
  Dequantize<kLayout, T>(kChunks > 1 ? tile : tile + kTileBytes,
                         kChunks > 1 ? chunk + 1 : 0, a[1]);
}

// Short tiles wait for the decoding, so there each layout has a loop of its
// own.
template <class T, int kTallest>
struct PackedMainloop {
  using Sum = float;
  static constexpr int kHeight = kTallest;
  static constexpr bool kIsPacked = true, kMayBeScaled = false;
  static constexpr bool kServesExperts = true, kHasInputScales = false;

  static INFINI_OPS_INLINE void Run(Consumer& c, int count,
                                    float (&sums)[kHeight / 2]) {
    DecodedStep even;
    int weights = c.weights.AwaitFilled();
    const int inputs =
        RunPairs<0, kHeight == kLeastPackedHeight ? 1 : kLayouts>(
            c, count, weights, even, sums);
    // In each layout's loop, this branch would make ptxas take lanes to differ.
    __syncwarp();
    c.weights.Release(weights);
    if ((c.end - c.first) % 2) {
      Multiply(even, c.Inputs(inputs), count, sums);
      vendor::WgmmaWait<0>();
      c.inputs.Release(inputs);
    }
    vendor::FenceOperands(sums);
  }

 private:
  // The last one holds float32.
  static constexpr int kLayouts = std::size(layouts::kAll) - 1;

  // A wgmma reads its registers as it runs, so steps take turns with two sets.
  // No wgmma outlasts an iteration, or ptxas would keep the registers of every
  // layout's loop at once. A last odd step is left in `even`, and its stage of
  // inputs is returned.
  template <int kFirst, int kCount>
  static INFINI_OPS_INLINE int RunPairs(Consumer& c, int count, int& weights,
                                        DecodedStep& even, float* sums) {
    if constexpr (constexpr int kNext = kFirst + kCount; kNext < kLayouts) {
      if (c.plan.layout >= kNext)
        return RunPairs<kNext, kCount>(c, count, weights, even, sums);
    }
    const int own = c.warp * (c.plan.weights.bytes / kPanels);
    int place = 0;
    const auto decode = [&](int turn,
                            DecodedStep& a) __attribute__((always_inline)) {
      const char* const panel = c.Weights(weights) + own;
      VisitLayout<kFirst, kFirst + kCount>(
          c.plan.layout, [&](auto layout) __attribute__((always_inline)) {
            DequantizeStep<T, layout()>(panel, (place & 2) | turn, a);
          });
      for (auto& chunk : a) vendor::FenceOperands(chunk);
    };
    decode(0, even);
    int first = c.inputs.AwaitFilled();
#pragma unroll 1
    for (int rest = c.end - c.first; rest >= 2; rest -= 2) {
      Multiply(even, c.Inputs(first), count, sums);
      DecodedStep odd;
      decode(1, odd);
      const int second = c.inputs.AwaitFilled();
      Multiply(odd, c.Inputs(second), count, sums);
      if (rest > 2 && (place += 2) == c.plan.steps_per_stage) {
        c.weights.Release(weights);
        weights = c.weights.AwaitFilled(), place = 0;
      }
      vendor::WgmmaWait<1>();
      c.inputs.Release(first);
      decode(0, even);
      // This branch also keeps the next wait behind the decoding.
      if (rest > 2) first = c.inputs.AwaitFilled();
      vendor::WgmmaWait<0>();
      c.inputs.Release(second);
    }
    return first;
  }

  static INFINI_OPS_INLINE void Multiply(const DecodedStep& a,
                                         const char* inputs, int count,
                                         float* sums) {
    const vendor::Operand b = OperandAt(inputs);
    WithHeight<kLeastPackedHeight, kHeight>(count, [&](auto height) {
      vendor::WgmmaFence();
#pragma unroll
      for (int i = 0; i < kSlices; ++i)
        vendor::Wgmma<T, height, true>(sums, a[i / 2][i % 2],
                                       b + i * kSliceBytes);
      vendor::WgmmaCommit();
    });
  }
};

}  // namespace infini::ops::gpu::persistent

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PACKED_MAINLOOP_CUH_
