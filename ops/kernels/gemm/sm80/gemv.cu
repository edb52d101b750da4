#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/kernels/gemm/sm80/kernels.h"
#include "ops/kernels/gemm/sm80/mma_chunk.cuh"
#include "ops/kernels/gemm/sm80/weight_tile.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/pack.cuh"
#include "platforms/nvidia/device_properties.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarp = vendor::kWarpWidth;
constexpr int kUnroll = 4;  // Packs of a column that a thread loads at once.

// All threads of a block lie along K.
struct Gemv {
  static constexpr int kRows = 1, kColumns = 2;
  static constexpr int kThreads = 4 * kWarp, kPrefetchBytes = 2048;
  // The compiler may spend the registers to have all loads in flight.
  static constexpr int kSmBlocks = 1;

  template <class T>
  static INFINI_OPS_INLINE void Run(const GemmProblem& gemm) {
    constexpr int kStep = kThreads * kPackBytes;
    const WeightTile<T, kColumns> tile(gemm, 0);
    float sums[kColumns] = {};
#pragma unroll 1
    for (int place = threadIdx.x * kPackBytes; place < tile.bytes();
         place += kUnroll * kStep) {
      uint4 a[kUnroll], b[kUnroll][kColumns];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j)
          b[u][j] = tile.FromColumn(j, place + u * kStep);
        a[u] = tile.FromRow(0, place + u * kStep);
      }
#pragma unroll
      for (int u = 0; u < kUnroll; ++u) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) sums[j] += Dot<T>(a[u], b[u][j]);
      }
    }
    __shared__ float of_warps[kThreads / kWarp][1][kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      const float sum = AcrossLanes(sums[j], Plus());
      if (Lane() == 0) of_warps[threadIdx.x / kWarp][0][j] = sum;
    }
    tile.Epilogue(of_warps);
  }

  template <class T>
  static INFINI_OPS_INLINE float Dot(uint4 a, uint4 b) {
    const Pack<T> x = BitCast<Pack<T>>(a).Now(), y = BitCast<Pack<T>>(b).Now();
    float sum = 0;
#pragma unroll
    for (int k = 0; k < kPackSize<T>; ++k)
      sum = MulAdd(CastTo<float>(x[k]), CastTo<float>(y[k]), sum);
    return sum;
  }
};

// Up to `kMTiles` times 8 rows, on tensor cores. The warps lie along K. A pack
// goes from memory straight into two MMAs: that shuffles K, but alike for
// both operands.
template <int kMTiles, int kNTiles = 1>
struct SkinnyGemm {
  using Chunk = MmaChunk<kMTiles, kNTiles, kUnroll>;
  static constexpr int kRows = Chunk::kRows, kColumns = Chunk::kColumns;
  static constexpr int kThreads = 8 * kWarp, kPrefetchBytes = 1024,
                       kSmBlocks = 1;

  template <class T>
  static INFINI_OPS_INLINE void Run(const GemmProblem& gemm) {
    constexpr int kWarps = kThreads / kWarp;
    const WeightTile<T, kColumns> tile(gemm, blockIdx.z * kRows);
    if constexpr (vendor::kHasMma) {
      const int warp = threadIdx.x / kWarp;
      typename Chunk::Sums sums = {};
#pragma unroll 1
      for (int start = warp * Chunk::kBytes; start < tile.bytes();
           start += kWarps * Chunk::kBytes)
        Chunk(tile, start).template Multiply<T>(sums);
      __shared__ typename Chunk::SharedSums of_warps[kWarps];
      Chunk::ForEachSum(sums, of_warps[warp],
                        [](float own, float& shared) { shared = own; });
#pragma unroll
      for (int top = 0; top < kRows; top += kThreads / kColumns)
        tile.Epilogue(of_warps, top);
    }
  }
};

// As a router is. Its few columns leave most SMs without an N tile.
bool IsNarrow(const GemmProblem& p) { return p.n <= 512; }

// Short columns give a block too little to read before it ends.
bool SuitsGemv(const GemmProblem& p) {
  return p.m == 1 && kHalfAndSingle.contains(p.dtype) &&
         p.k >= (kHalves.contains(p.dtype) && !IsNarrow(p) ? 3072 : 512);
}

// Of blocks with one N tile. An SM has registers for two.
double WavesOf(const GemmProblem& p) {
  return p.n / (2.0 * vendor::PropertiesOf(p.device).sm_count *
                SkinnyGemm<1>::kColumns);
}

bool FitsOneWave(const GemmProblem& p) {
  return WavesOf(p) * DivideUp(p.m, kMTileRows) <= 1;
}

bool SuitsSkinnyGemm(const GemmProblem& p) {
  if (!kHalves.contains(p.dtype) || !vendor::PropertiesOf(p.device).has_mma)
    return false;
  if (IsNarrow(p)) return p.k >= 512 && p.m <= 256 && FitsOneWave(p);
  if (p.m > 16) return false;
  const double waves = WavesOf(p);
  // Two M tiles are as much to load as the weights, so only a small layer
  // gains. A small second wave takes almost as long as the first.
  if (waves <= 1) return p.k >= 512 && (p.m <= 8 || p.k <= 4096);
  return p.m <= 8 && p.k >= 1024 && (p.m == 1 || waves >= 1.4);
}

bool SuitsEither(const GemmProblem& p) {
  const int64_t element = SizeOf(p.dtype);
  // Few long columns leave most of the card idle, and cuBLASLt splits those.
  // The GEMV has a block for every two columns, so a router fills the card.
  const int64_t short_k = p.m == 1 && p.n >= 128 ? 8192 : 4096;
  const bool is_spread = p.k <= std::max(short_k, 16 * p.n / element);
  return SuitsWeightTiles(p) && is_spread &&
         (SuitsGemv(p) || SuitsSkinnyGemm(p));
}

std::optional<GemmProblem> AsSkinny(const GemmProblem& gemm) {
  if (SuitsEither(gemm)) return gemm;
  if (!IsGated(gemm) && SuitsEither(gemm.Transposed()))
    return gemm.Transposed();
  return std::nullopt;
}

}  // namespace

bool SupportsGemv(const GemmProblem& gemm) {
  const std::optional<GemmProblem> skinny = AsSkinny(gemm);
  return skinny && SuitsGemv(*skinny);
}

Status RunGemv(const GemmProblem& gemm) {
  return MultiplyBy<Gemv, kHalfAndSingle>(*AsSkinny(gemm));
}

bool SupportsSkinnyGemm(const GemmProblem& gemm) {
  const std::optional<GemmProblem> skinny = AsSkinny(gemm);
  return skinny && SuitsSkinnyGemm(*skinny);
}

Status RunSkinnyGemm(const GemmProblem& gemm) {
  const GemmProblem skinny = *AsSkinny(gemm);
  if (skinny.m > 8 && !IsNarrow(skinny))
    return MultiplyBy<SkinnyGemm<2>, kHalves>(skinny);
  const double waves = WavesOf(skinny);
  return 1.4 <= waves && waves <= 2
             ? MultiplyBy<SkinnyGemm<1, 2>, kHalves>(skinny)
             : MultiplyBy<SkinnyGemm<1>, kHalves>(skinny);
}

bool SupportsNarrowGemm(const GemmProblem& gemm) {
  return IsNarrow(gemm) && SuitsWeightTiles(gemm.RowsOf(0, 0, gemm.m));
}

Status RunNarrowGemm(const GemmProblem& gemm) {
  constexpr int64_t kMostRows = 1 << 20;  // That a grid has room for.
  for (int64_t batch = 0; batch < gemm.batch; ++batch) {
    for (int64_t top = 0; top < gemm.m; top += kMostRows) {
      const GemmProblem part = gemm.RowsOf(batch, top, kMostRows);
      const auto multiply = FitsOneWave(part)
                                ? MultiplyBy<SkinnyGemm<1>, kHalves>
                                : MultiplyBy<SkinnyGemm<4, 2>, kHalves>;
      INFINI_OPS_RETURN_IF_ERROR(multiply(part, SkinnyGemm<1>::kThreads));
    }
  }
  return {};
}

}  // namespace infini::ops::gpu
