// A GEMM that reads packed weights once, at the memory's bandwidth. They pass
// through shared memory as they are, and are decoded into operand A of
// mma.sync. So the rows are operand B, and come in eights.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_MAINLOOP_CUH_

#include <algorithm>
#include <cstdint>

#include "ops/kernels/grouped_gemm/gpu/tiles.cuh"
#include "ops/kernels/packed_weight/sm80/decoder.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu::streaming {

inline constexpr int kWarps = 4, kThreads = kWarps * vendor::kWarpWidth;
inline constexpr int kPanels = 2;  // Of a warp. They share its loads of inputs.
inline constexpr int kColumns = kWarps * kPanels * kPanelRows;

// The sizes of a block that takes `rows` rows, a multiple of 8.
struct Shape {
  constexpr int depth() const { return std::max(layout.depth, 128); }
  constexpr int tiles() const { return depth() / layout.depth; }
  constexpr int panel_bytes() const { return tiles() * layout.tile_bytes(); }
  constexpr int weight_bytes() const {
    return kWarps * kPanels * panel_bytes();
  }
  // The pack more spreads the banks.
  constexpr int input_stride() const { return 2 * depth() + kPackBytes; }
  constexpr int stage_bytes() const {
    return weight_bytes() + rows * input_stride();
  }
  constexpr int stages() const {
    return std::clamp((rows <= 16 ? 54 << 10 : 96 << 10) / stage_bytes(), 2, 4);
  }

  WeightLayout layout;
  int rows;
};

template <int kLayout, class T, int kRows>
class Mainloop {
  static constexpr Shape shape() { return {layouts::kAll[kLayout], kRows}; }
  static constexpr int kDepth = shape().depth(), kStages = shape().stages();
  static constexpr int kTiles = shape().tiles(),
                       kStageBytes = shape().stage_bytes();
  static constexpr int kPanelBytes = shape().panel_bytes();
  static constexpr int kWeightBytes = shape().weight_bytes();
  static constexpr int kInputStride = shape().input_stride();
  static constexpr int kTileDepth = kDepth / kTiles,
                       kTileBytes = kPanelBytes / kTiles;
  static constexpr int kGroup = shape().layout.group;
  static constexpr bool kHasMinimums =
      shape().layout.offset == Offset::kMinimum;
  static constexpr int kBands = kRows / 8;
  // Whole chunks and whole groups.
  static constexpr int kSpan = kGroup > kChunk ? kGroup : kChunk;

 public:
  struct Shared {
    union {
      alignas(kPackBytes) char stages[kStages][kStageBytes];
      float sums[kRows][kColumns + 4];  // 4 spreads the banks.
    };
    const char* inputs[kRows];  // Null for padding.
    RowResults results[kRows];
  };

  // Fills `shared.sums` with this block's part of K, and `shared.results`.
  static INFINI_OPS_INLINE void Run(const GroupedGemm& p, const Tile& tile,
                                    Shared& shared) {
    const int all = (static_cast<int>(p.k) + kDepth - 1) / kDepth;
    const int first = all * blockIdx.y / gridDim.y;
    const int steps = all * (blockIdx.y + 1) / gridDim.y - first;
    const auto depth_of = [&](int step) {
      return min(kDepth, static_cast<int>(p.k) - (first + step) * kDepth);
    };
    const char* panels[kPanels];
#pragma unroll
    for (int j = 0; j < kPanels; ++j) {
      const int64_t row = p.WeightRowOf(tile.left + ColumnOf(p, j, 0));
      const int64_t panel = min(row / kPanelRows, p.packed.panels() - 1);
      panels[j] = p.packed.data + tile.expert * p.packed.expert_stride +
                  (panel * p.packed.tiles + first * kTiles) * kTileBytes;
    }
    const auto copy_weights = [&](int step) {
      if (step < steps)
        CopyWeights(panels, step, depth_of(step),
                    shared.stages[step % kStages]);
    };
    const auto copy_inputs = [&](int step) {
      if (step < steps)
        CopyInputs(shared, (first + step) * kDepth, depth_of(step),
                   shared.stages[step % kStages]);
      vendor::CommitCopies();
    };

    // The weights are on their way while the rows are looked up.
    copy_weights(0);
    if (threadIdx.x < kRows) {
      const int64_t row = tile.RowOf(p, threadIdx.x);
      shared.inputs[threadIdx.x] = row < 0 ? nullptr : p.InputOf(row).data;
      shared.results[threadIdx.x] = RowResults::Of(p, row);
    }
    __syncthreads();
    float sums[kPanels][kBands][4] = {};
#pragma unroll 1
    for (int step = 1 - kStages; step < steps; ++step) {
      if (step >= 0) {
        vendor::AwaitCopies<kStages - 2>();
        __syncthreads();
      }
      if (step > 1 - kStages) copy_weights(step + kStages - 1);
      copy_inputs(step + kStages - 1);
      if (step < 0) continue;
      const int depth = depth_of(step);
#pragma unroll(kBands <= 2 ? 4 : 1)
      for (int start = 0; start < kDepth; start += kSpan) {
        if (kTiles > 1 && start >= depth) break;
        MultiplySpan(shared.stages[step % kStages], start, sums);
      }
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPanels * kBands * 4; ++i) {
      const int j = i / (kBands * 4), band = i / 4 % kBands;
      shared.sums[band * 8 + Lane() % 4 * 2 + i % 2][ColumnOf(
          p, j, Lane() / 4 * 2 + i / 2 % 2)] = sums[j][band][i % 4];
    }
  }

 private:
  static INFINI_OPS_INLINE int Warp() {
    return threadIdx.x / vendor::kWarpWidth;
  }

  // The block's column for a row of one of the warp's panels. Where the gates
  // come first, one panel has gates, and the other what they scale.
  static INFINI_OPS_INLINE int ColumnOf(const GroupedGemm& p, int panel,
                                        int row) {
    return Warp() * kPanels * kPanelRows +
           (p.gate.has_halves() ? 2 * row + panel : panel * kPanelRows + row);
  }

  static INFINI_OPS_INLINE void CopyWeights(
      const char* const (&panels)[kPanels], int step, int depth, char* stage) {
    constexpr int kSweep = vendor::kWarpWidth * kPackBytes;
    const int bytes =
        kTiles == 1 ? kTileBytes : depth / kTileDepth * kTileBytes;
    const int own = Lane() * kPackBytes;
    const uint32_t to =
        vendor::SharedAddress(stage) + Warp() * kPanels * kPanelBytes + own;
#pragma unroll
    for (int j = 0; j < kPanels; ++j) {
      const char* const from = panels[j] + int64_t{step} * kPanelBytes + own;
#pragma unroll
      for (int at = 0; at < kPanelBytes; at += kSweep) {
        if (at + own < bytes)
          vendor::CopyAsync<256>(to + j * kPanelBytes + at, from + at, true);
      }
    }
  }

  // What a padding row holds reaches only its own sums.
  static INFINI_OPS_INLINE void CopyInputs(const Shared& shared, int start,
                                           int depth, char* stage) {
    constexpr int kAcross = kDepth / kPackSize<T>, kDown = kThreads / kAcross;
    const int column = threadIdx.x % kAcross * kPackSize<T>;
    if (column >= depth) return;
    const uint32_t to =
        vendor::SharedAddress(stage) + kWeightBytes + column * sizeof(T);
#pragma unroll
    for (int top = 0; top < kRows; top += kDown) {
      const int row = top + threadIdx.x / kAcross;
      if (const char* const input = shared.inputs[row]) {
        vendor::CopyAsync(to + row * kInputStride,
                          input + (start + column) * sizeof(T), true);
      }
    }
  }

  // A group's products are summed apart, and then scaled in float32. A product
  // with ones gives the sum of its inputs, for the minimum.
  static INFINI_OPS_INLINE void MultiplySpan(
      const char* stage, int start, float (&sums)[kPanels][kBands][4]) {
    constexpr uint32_t kOne =
        std::is_same_v<T, vendor::Float16> ? 0x3C003C00 : 0x3F803F80;
    const char* const tiles = stage + Warp() * kPanels * kPanelBytes +
                              start / kTileDepth * kTileBytes;
    const uint32_t inputs = vendor::SharedAddress(stage) + kWeightBytes +
                            start * sizeof(T) + Lane() % 8 * kInputStride +
                            Lane() / 8 * kPackBytes;
    const int place = start % kTileDepth;
    float products[kBands][kPanels + 1][4] = {};
#pragma unroll
    for (int chunk = 0; chunk < kSpan / kChunk; ++chunk) {
      uint32_t a[kPanels][2][4];
      float2 scales[kPanels][2], minimums[kPanels];
#pragma unroll
      for (int j = 0; j < kPanels; ++j) {
        const TileDecoder<kLayout, T> decoder(tiles + j * kPanelBytes);
        decoder.Decode(place / kChunk + chunk, a[j]);
        scales[j][0] = decoder.Scales(place / kGroup);
        scales[j][1] = decoder.Scales(place / kGroup + (kGroup < kChunk));
        if constexpr (kHasMinimums)
          minimums[j] = decoder.Minimums(place / kGroup);
      }
#pragma unroll
      for (int band = 0; band < kBands; ++band) {
        uint32_t b[4];
        vendor::LoadMatrices(
            b, inputs + band * 8 * kInputStride + chunk * kChunk * sizeof(T));
        auto& own = products[band];
#pragma unroll
        for (int mma = 0; mma < 2; ++mma) {
#pragma unroll
          for (int j = 0; j < kPanels; ++j)
            vendor::Mma<T>(own[j], a[j][mma], b[2 * mma], b[2 * mma + 1]);
          if constexpr (kHasMinimums)
            vendor::Mma<T>(own[kPanels], {kOne, kOne, kOne, kOne}, b[2 * mma],
                           b[2 * mma + 1]);
          if ((chunk * kChunk + 16 * mma + 16) % kGroup != 0) continue;
#pragma unroll
          for (int n = 0; n < kPanels * 4; ++n) {
            const int j = n / 4, i = n % 4;
            float& sum = sums[j][band][i];
            sum = MulAdd(own[j][i], i < 2 ? scales[j][mma].x : scales[j][mma].y,
                         sum);
            if constexpr (kHasMinimums)
              sum = MulAdd(-own[kPanels][i],
                           i < 2 ? minimums[j].x : minimums[j].y, sum);
            own[j][i] = 0;
          }
        }
      }
    }
  }
};

}  // namespace infini::ops::gpu::streaming

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_STREAMING_MAINLOOP_CUH_
