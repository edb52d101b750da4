// A skinny GEMM with no split-K, for batch invariance. A block's warps load
// their parts of K at once, but multiply in turn and pass the sums on.
//
// Hopper's mma.sync and wgmma both add 16 products at a time, in a way that
// ignores their order (Xie et al., MMA-Sim, 2025). So this gives the bits of
// the persistent GEMM.

#include <cstdint>

#include "ops/kernels/gemm/sm80/kernels.h"
#include "ops/kernels/gemm/sm80/mma_chunk.cuh"
#include "ops/kernels/gemm/sm80/weight_tile.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;

// Four lanes have 32 neighbours along K. They trade halves of their packs, so
// that the first MMA gets the first 16.
template <int kLines, int kPacks>
INFINI_OPS_INLINE void Regroup(uint4 (&packs)[kLines][kPacks]) {
  const bool is_late = Lane() & 2;
  const auto trade = [&](uint32_t& first, uint32_t& second) {
    const uint32_t other = vendor::ShuffleXor(is_late ? first : second, 2);
    first = is_late ? other : first;
    second = is_late ? second : other;
  };
#pragma unroll
  for (int i = 0; i < kLines * kPacks; ++i) {
    uint4& pack = packs[i / kPacks][i % kPacks];
    trade(pack.x, pack.z);
    trade(pack.y, pack.w);
  }
}

struct InOrderGemm {
  using Chunk = MmaChunk</*kMTiles=*/1, /*kNTiles=*/1, /*kPacks=*/4>;
  static constexpr int kRows = Chunk::kRows, kColumns = Chunk::kColumns;
  static constexpr int kThreads = 8 * kWarp, kPrefetchBytes = 512;
  static constexpr int kSmBlocks = 3;

  template <class T>
  static INFINI_OPS_INLINE void Run(const GemmProblem& gemm) {
    const WeightTile<T, kColumns> tile(gemm, blockIdx.z * kRows);
    if constexpr (vendor::kHasWgmma) {
      const int warp = vendor::WarpIndex(), warps = blockDim.x / kWarp;
      __shared__ typename Chunk::SharedSums passed[1];
      __shared__ vendor::Barrier turns[kThreads / kWarp];
      if (Lane() == 0) turns[warp].Open(kWarp);
      __syncthreads();
      unsigned turn = 0;
#pragma unroll 1
      for (int start = warp * Chunk::kBytes; start < tile.bytes();
           start += warps * Chunk::kBytes) {
        Chunk chunk(tile, start);
        Regroup(chunk.weights);
        Regroup(chunk.inputs);
        typename Chunk::Sums sums = {};
        if (start > 0) {
          turns[warp].Await(turn++);
          Chunk::ForEachSum(sums, passed[0],
                            [](float& own, float shared) { own = shared; });
        }
        chunk.template Multiply<T>(sums);
        Chunk::ForEachSum(sums, passed[0],
                          [](float own, float& shared) { shared = own; });
        turns[warp + 1 < warps ? warp + 1 : 0].Arrive();
      }
      tile.Epilogue(passed);
    }
  }
};

}  // namespace

bool SupportsInOrderGemm(const GemmProblem& gemm) {
  return SuitsWeightTiles(gemm) && gemm.m <= kMTileRows;
}

Status RunInOrderGemm(const GemmProblem& gemm) {
  // Parts that load at once arrive in any order. If they are much of a block's
  // weights, it starts to multiply late.
  const bool has_short_blocks =
      gemm.k < 4096 && gemm.n > InOrderGemm::kColumns *
                                    vendor::PropertiesOf(gemm.device).sm_count;
  return MultiplyBy<InOrderGemm, kHalves>(
      gemm, InOrderGemm::kThreads >> has_short_blocks);
}

}  // namespace infini::ops::gpu
