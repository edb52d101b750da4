// The streaming GEMM's packed weights under batch invariance, which get the
// bits of the Hopper GEMM. A block's slices dequantize their steps at once, but
// multiply in turn and pass the sums on. Each slice is one warp.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_IN_ORDER_WEIGHTS_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_IN_ORDER_WEIGHTS_CUH_

#include <cstdint>

#include "ops/kernels/grouped_gemm/sm80/streaming_weights.cuh"
#include "platforms/nvidia/barrier.cuh"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu::streaming {

template <class T>
class InOrderWeights : public PackedWeights<T, kMostInOrderRows> {
 public:
  // The block syncs after it.
  INFINI_OPS_INLINE InOrderWeights(const GroupedGemm& p, const Plan& plan,
                                   const WarpTile& tile)
      : PackedWeights<T, kMostInOrderRows>(p, plan, tile),
        step_(tile.first_step) {
    if (Lane() == 0) relay().turns[Slice()].Open(vendor::kWarpWidth);
  }

  // Only the slice with the last step is left with any `sums`.
  INFINI_OPS_INLINE void Multiply(uint32_t stage, const InputRows<1>& inputs,
                                  Accumulators<1>& sums) {
    if constexpr (vendor::kHasWgmma) {
#pragma unroll 1
      for (unsigned start = 0; start < plan_.depth; start += kInOrderDepth) {
        uint32_t a[kChunks][kPanels][2][4], b[kChunks][4];
#pragma unroll
        for (int i = 0; i < kChunks; ++i)
          vendor::LoadMatrices(
              b[i], inputs[0] + stage + (start + i * kChunk) * sizeof(T));
        DequantizeFrom(this->PanelsIn(stage), start, a);
        if (start == 0 && step_ > 0) Take(sums);
#pragma unroll
        for (int i = 0; i < kChunks * 2 * kPanels; ++i) {
          const int panel = i % kPanels, mma = i / kPanels % 2,
                    chunk = i / kPanels / 2;
          vendor::Mma<T>(sums[panel][0], a[chunk][panel][mma],
                         b[chunk][2 * mma], b[chunk][2 * mma + 1]);
        }
      }
      if (step_ + 1 < plan_.steps) PassOn(sums);
      step_ += plan_.turn;
    }
  }

 private:
  using PackedWeights<T, kMostInOrderRows>::plan_;
  static constexpr int kChunks = kInOrderDepth / kChunk;

  struct Relay {
    float4 sums[kPanels][vendor::kWarpWidth];
    vendor::Barrier turns[kMostInOrderSlices];
  };
  static_assert(sizeof(Relay) <= kRelayBytes);

  static INFINI_OPS_INLINE Relay& relay() {
    return *reinterpret_cast<Relay*>(&vendor::DynamicShared<char>() +
                                     kHeaderBytes);
  }

  static INFINI_OPS_INLINE int Slice() {
    return threadIdx.x / vendor::kWarpWidth;
  }

  // Only a step that is one tile goes on past `start` 0.
  INFINI_OPS_INLINE void DequantizeFrom(
      const char* panels, unsigned start,
      uint32_t (&a)[kChunks][kPanels][2][4]) const {
    VisitLayout<0, kLayoutCount>(
        plan_.layout, [&](auto layout) __attribute__((always_inline)) {
          constexpr WeightLayout kOf = layouts::kAll[layout()];
          constexpr int kDepth = kOf.depth, kTileBytes = kOf.tile_bytes();
          const unsigned first = kDepth > kInOrderDepth ? start / kChunk : 0;
#pragma unroll
          for (int i = 0; i < kChunks * kPanels; ++i) {
            const int at = i / kPanels * kChunk, panel = i % kPanels;
            Dequantize<layout(), T>(
                panels + panel * plan_.panel_bytes + at / kDepth * kTileBytes,
                first + at % kDepth / kChunk, a[i / kPanels][panel]);
          }
        });
    // So that no work sinks below the wait for the turn.
#pragma unroll
    for (int i = 0; i < kChunks * kPanels * 8; ++i) {
      uint32_t& word = a[i / 8 / kPanels][i / 8 % kPanels][i / 4 % 2][i % 4];
      word = vendor::Opaque(word);
    }
  }

  INFINI_OPS_INLINE void Take(Accumulators<1>& sums) {
    relay().turns[Slice()].Await(turns_++);
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      const auto [x, y, z, w] = relay().sums[panel][Lane()];
      float* const own = sums[panel][0];
      own[0] = x, own[1] = y, own[2] = z, own[3] = w;
    }
  }

  INFINI_OPS_INLINE void PassOn(Accumulators<1>& sums) const {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      float* const own = sums[panel][0];
      relay().sums[panel][Lane()] = {own[0], own[1], own[2], own[3]};
      own[0] = own[1] = own[2] = own[3] = 0;
    }
    relay().turns[(Slice() + 1) & (plan_.slices - 1)].Arrive();
  }

  int step_;
  unsigned turns_ = 0;  // That it has waited for.
};

}  // namespace infini::ops::gpu::streaming

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_IN_ORDER_WEIGHTS_CUH_
