// Punica's batched gather GEMV: each token reads its adapter's weights for
// itself. That takes no grouping of tokens, and spreads even one token over
// many SMs.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/lora/gpu/epilogue.cuh"
#include "ops/kernels/lora/gpu/kernels.h"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace lora {
namespace {

constexpr int kThreads = 256;
constexpr int kColumns = 2;  // Of a team, whose threads lie along K.
constexpr int kMostUnroll = 4;

constexpr int WidthOf(int team_bits) {
  return kThreads * kColumns >> team_bits;
}

int64_t BlocksOf(const LoraGemm& p, int team_bits) {
  return p.tokens * p.ColumnTiles(WidthOf(team_bits));
}

// The threads of a team, as a power of two. Each has one pack of a column, or a
// few where the blocks would be more than a card runs at once.
int TeamBitsOf(const LoraGemm& p) {
  constexpr int kManyBlocks = 400;
  const int64_t packs = p.k * SizeOf(p.weight_dtype()) / kPackBytes;
  int bits = 0;
  while (1 << bits < std::min<int64_t>(packs, kThreads)) ++bits;
  while (bits > 0 && packs <= kMostUnroll << (bits - 1) &&
         BlocksOf(p, bits) > kManyBlocks)
    --bits;
  return bits;
}

// Adds this thread's part of `input` times each column to `sums`.
template <class Input, class Weight>
INFINI_OPS_INLINE void Multiply(const char* input,
                                const char* const (&columns)[kColumns], int k,
                                int team, float (&sums)[kColumns]) {
  constexpr int kSize = kPackSize<Weight>;
  // Packs of a column that a thread loads at once. Only an expand has two
  // types, and its K is short.
  constexpr int kUnroll = std::is_same_v<Input, Weight> ? kMostUnroll : 1;
  const int step = team * kSize;
#pragma unroll 1
  for (int first = (threadIdx.x & (team - 1)) * kSize; first < k;
       first += kUnroll * step) {
    Pack<Input, kSize> x[kUnroll];
    Pack<Weight> weights[kUnroll][kColumns];
#pragma unroll
    for (int u = 0, at = first; u < kUnroll; ++u, at += step) {
      if (at >= k) continue;
#pragma unroll
      for (int j = 0; j < kColumns; ++j)
        weights[u][j] = Pack<Weight>::Load(columns[j] + at * sizeof(Weight));
      x[u] = Pack<Input, kSize>::Load(input + at * sizeof(Input));
    }
#pragma unroll
    for (int u = 0; u < kUnroll; ++u) {
      if (first + u * step >= k) break;
      const auto a = x[u].Now();
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        const auto b = weights[u][j].Now();
#pragma unroll
        for (int i = 0; i < kSize; ++i)
          sums[j] = MulAdd(CastTo<float>(a[i]), CastTo<float>(b[i]), sums[j]);
      }
    }
  }
}

// Leaves each team's totals in its first thread.
INFINI_OPS_INLINE void ReduceTeam(int team, float (&sums)[kColumns]) {
  constexpr int kWarp = vendor::kWarpWidth;
#pragma unroll
  for (int mask = 1; mask < kWarp; mask *= 2) {
    if (mask >= team) return;
#pragma unroll
    for (float& sum : sums) sum += vendor::ShuffleXor(sum, mask);
  }
  if (team == kWarp) return;
  __shared__ float of_warps[kThreads / kWarp][kColumns];
  const int warp = threadIdx.x / kWarp;
#pragma unroll
  for (int j = 0; j < kColumns; ++j)
    if (Lane() == 0) of_warps[warp][j] = sums[j];
  __syncthreads();
  if ((threadIdx.x & (team - 1)) != 0) return;
#pragma unroll
  for (int i = 1; i < kThreads / kWarp; ++i) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j)
      if (i * kWarp < team) sums[j] += of_warps[warp + i][j];
  }
}

template <class Input, class Weight>
__global__ void __launch_bounds__(kThreads, 3)
    BgmvKernel(const LoraGemm p, const int team_bits) {
  const int team = 1 << team_bits;
  const unsigned tokens = p.tokens, token = blockIdx.x % tokens;
  const LoraGemm::ColumnTile at =
      p.ColumnTileAt(blockIdx.x / tokens, WidthOf(team_bits));
  const LoraGemm::Slice& slice = p.slices[at.slice];
  const int64_t left = at.left + (threadIdx.x >> team_bits) * kColumns;
  const View1D out = slice.out[token].From(left);
  const int64_t results = (threadIdx.x & (team - 1)) == 0 ? slice.n - left : 0;

  vendor::GridDependencySync();
  const int64_t adapter = IndexAt(p.mapping, token);
  float addends[kColumns] = {}, sums[kColumns] = {};
#pragma unroll
  for (int j = 0; j < kColumns; ++j)
    if (j < results) addends[j] = AddendOf(p, out.From(j));
  const bool has_adapter = p.IsAdapter(adapter);
  if (has_adapter) {
    const char* columns[kColumns];  // Those past the last repeat it.
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      columns[j] =
          slice.weights[adapter][left + j < slice.n ? left + j : slice.n - 1]
              .data;
    }
    Multiply<Input, Weight>(slice.input[token].data, columns, p.k, team, sums);
    ReduceTeam(team, sums);
  } else if (!p.is_shrink) {
    return;
  }
#pragma unroll
  for (int j = 0; j < kColumns; ++j) {
    if (j < results)
      Write(has_adapter ? sums[j] * p.scaling + addends[j] : 0, out.From(j));
  }
}

double WeightsRead(const LoraGemm& p) {
  return 1.0 * p.tokens * p.ColumnTiles(1) * p.k;
}

}  // namespace
}  // namespace lora

bool SupportsBgmv(const LoraGemm& p) {
  // Beyond that, even the SIMT kernel gains by sharing weights among tokens.
  return lora::WeightsRead(p) <= 2e9 && IsInPacks(p) &&
         (p.input_dtype() == DataType::kFloat32 ||
          p.input_dtype() == p.weight_dtype()) &&
         lora::BlocksOf(p, lora::TeamBitsOf(p)) <= INT32_MAX / lora::kThreads;
}

bool SuitsBgmv(const LoraGemm& p) {
  return (p.tokens == 1 || lora::WeightsRead(p) <= (p.is_shrink ? 8e6 : 4e6)) &&
         SupportsBgmv(p);
}

Status RunBgmv(const LoraGemm& p) {
  void (*kernel)(LoraGemm, int) = nullptr;
  VisitDataType<kHalfAndSingle>(p.weight_dtype(), [&](auto dtype) {
    using T = Element<decltype(dtype)::value>;
    kernel = p.input_dtype() == dtype() ? lora::BgmvKernel<T, T>
                                        : lora::BgmvKernel<float, T>;
  });
  const int team_bits = lora::TeamBitsOf(p);
  return Launch(p.device, kernel, lora::BlocksOf(p, team_bits), lora::kThreads,
                p, team_bits);
}

}  // namespace infini::ops::gpu
