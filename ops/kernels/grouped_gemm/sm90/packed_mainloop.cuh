// The mainloop for packed weights and inputs of a half type. Each warp decodes
// its panel to registers, while the wgmmas of the step before still run.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PACKED_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_PACKED_MAINLOOP_CUH_

#include <cstdint>
#include <iterator>
#include <type_traits>

#include "ops/kernels/grouped_gemm/sm90/consumer.cuh"
#include "ops/kernels/packed_weight/sm80/decoder.cuh"

namespace infini::ops::gpu::persistent {

// Decodes a chunk to the weights themselves, rounded to `T`.
template <int kLayout, class T>
INFINI_OPS_INLINE void Dequantize(const char* tile, unsigned chunk,
                                  uint32_t (&a)[2][4]) {
  using Pair = std::conditional_t<std::is_same_v<T, vendor::Float16>, __half2,
                                  __nv_bfloat162>;
  constexpr WeightLayout kOf = layouts::kAll[kLayout];
  // Checkpoints hold the other scales in a half type, or as powers of two.
  constexpr bool kScalesInFloat32 =
      kOf.codes == Codes::kE4M3 || (kOf.tile_scale != TileScale::kNone &&
                                    kOf.group_scale != GroupScale::kNone);
  const TileDecoder<kLayout, T> decoder(tile);
  decoder.Decode(chunk, a);
#pragma unroll
  for (int slice = 0; slice < 2; ++slice) {
    const int group =
        kOf.group < kChunk ? 2 * chunk + slice : chunk / (kOf.group / kChunk);
    const float2 scales = decoder.Scales(group);
    float2 minimums = {};
    if constexpr (kOf.offset == Offset::kMinimum)
      minimums = decoder.Minimums(group);
    const uint32_t rounded = vendor::RoundPair<T>(scales.x, scales.y);
    const Pair both = reinterpret_cast<const Pair&>(rounded);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Pair& pair = reinterpret_cast<Pair&>(a[slice][i]);
      if constexpr (kScalesInFloat32) {
        const float scale = i % 2 ? scales.y : scales.x;
        const float minimum = i % 2 ? minimums.y : minimums.x;
        a[slice][i] = vendor::RoundPair<T>(MulAdd(pair.x, scale, -minimum),
                                           MulAdd(pair.y, scale, -minimum));
      } else {
        const T scale = i % 2 ? both.y : both.x;
        pair = __hmul2(pair, Pair{scale, scale});
      }
    }
  }
}

// A step is two chunks. All layouts share a kernel, which saves compiling the
// rest of it for each. The last one holds float32, and never comes here.
template <class T, int kLayout = 0, int kCount = std::size(layouts::kAll) - 1>
INFINI_OPS_INLINE void DequantizeStep(int layout, const char* panel,
                                      unsigned step, uint32_t (&a)[2][2][4]) {
  if constexpr (constexpr int kHalf = kCount / 2; kHalf > 0) {
    layout < kLayout + kHalf
        ? DequantizeStep<T, kLayout, kHalf>(layout, panel, step, a)
        : DequantizeStep<T, kLayout + kHalf, kCount - kHalf>(layout, panel,
                                                             step, a);
  } else {
    constexpr WeightLayout kOf = layouts::kAll[kLayout];
    constexpr unsigned kChunks = kOf.depth / kChunk;
    constexpr int kTileBytes = kOf.tile_bytes();
    const char* const tile = panel + 2 * step / kChunks * kTileBytes;
    const unsigned chunk = 2 * step % kChunks;
    Dequantize<kLayout, T>(tile, chunk, a[0]);
    Dequantize<kLayout, T>(kChunks > 1 ? tile : tile + kTileBytes,
                           kChunks > 1 ? chunk + 1 : 0, a[1]);
  }
}

template <class T>
struct PackedMainloop {
  using Sum = float;
  static constexpr bool kIsPacked = true, kMayBeScaled = false;
  static constexpr bool kMayBeGated = true;

  // A wgmma reads its registers as it runs, so steps take turns with two sets.
  static INFINI_OPS_INLINE void Run(Consumer& c, const TileInfo&, int count,
                                    Accumulators<float>& sums) {
    const int last_place = c.plan.steps_per_stage - 1;
    const int panel = c.warp * (c.plan.weights.bytes / kPanels);
    int weights = -1, inputs = -1;
    uint32_t a[2][2][2][4];
#pragma unroll 1
    for (int even = c.first; even < c.end; even += 2) {
#pragma unroll
      for (int turn = 0; turn < 2; ++turn) {
        const int step = even + turn;
        if (turn == 1 && step == c.end) break;
        const int place = step & last_place, last_inputs = inputs;
        if (turn == 0 && place == 0) weights = c.weights.AwaitFilled();
        DequantizeStep<T>(c.plan.layout, c.Weights(weights) + panel, place,
                          a[turn]);
        inputs = c.inputs.AwaitFilled();
        Multiply(a[turn], OperandAt(c.Inputs(inputs)), count, sums);
        if (step == c.end - 1 || (turn == 1 && place == last_place))
          c.weights.Release(weights);
        vendor::WgmmaWait<1>();
        c.inputs.Release(last_inputs);
      }
    }
    vendor::WgmmaWait<0>();
    vendor::FenceOperands(sums);
    c.inputs.Release(inputs);
  }

 private:
  static INFINI_OPS_INLINE void Multiply(uint32_t (&a)[2][2][4],
                                         vendor::Operand b, int count,
                                         Accumulators<float>& sums) {
    for (auto& chunk : a) vendor::FenceOperands(chunk);
    WithHeight(count, [&](auto height) {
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
