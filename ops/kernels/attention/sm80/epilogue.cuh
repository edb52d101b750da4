#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_EPILOGUE_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/accumulator.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"

namespace infini::ops::gpu {

// A store under a predicate. For an `if`, the compiler would branch.
INFINI_OPS_INLINE void StoreIf(bool stores, void* to, float2 pair) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.f32 [%1], {%2, "
      "%3}; }" ::"r"(+stores),
      "l"(to), "f"(pair.x), "f"(pair.y));
}

INFINI_OPS_INLINE void StoreIf(bool stores, void* to, uint4 pack) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.b32 [%1], {%2, "
      "%3, %4, %5}; }" ::"r"(+stores),
      "l"(to), "r"(pack.x), "r"(pack.y), "r"(pack.z), "r"(pack.w));
}

// Among four lanes, word i of lane j becomes word j of lane i.
INFINI_OPS_INLINE void TransposeInQuad(uint32_t (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit < 4; bit *= 2) {
    const bool is_high = Lane() & bit;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (i & bit) continue;
      const uint32_t other =
          vendor::ShuffleXor(is_high ? words[i] : words[i + bit], bit);
      words[i] = is_high ? other : words[i];
      words[i + bit] = is_high ? words[i + bit] : other;
    }
  }
}

// Writes a warp's sums times their `factors`, as results or partial ones. They
// are the tile's from (first_row, first_column). Products of float16 may have
// results of bfloat16.
template <class T, int kColumns>
INFINI_OPS_INLINE void StoreSums(const Problem& problem, const Tile& tile,
                                 int first_row, int first_column,
                                 const Accumulator<kColumns>& accumulator,
                                 const float (&factors)[2]) {
  using Chunk = typename Accumulator<kColumns>::Chunk;
  if (first_row >= tile.rows) return;
  const bool is_partial = tile.partial;
  // A lane has two neighbouring floats, or eight halves once they are
  // transposed.
  const int own = first_column + Lane() % 4 * (is_partial ? 2 : 8);
  char* rows[2];
  int ends[2];
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = first_row + Chunk::RowOf(half);
    rows[half] = is_partial
                     ? reinterpret_cast<char*>(tile.PartialOf(problem, row) +
                                               PartialRow::kSums + own)
                     : problem.RowIn(problem.out, tile, row) + own * sizeof(T);
    ends[half] = row < tile.rows ? problem.v_rows.size - own : 0;
  }
  accumulator.End();
  if (is_partial) {
    return accumulator.ForEachChunk(
        factors, [&](int column, const Chunk& chunk) {
#pragma unroll
          for (int i = 0; i < Chunk::kCount; i += 2) {
            const int half = Chunk::HalfOf(i), at = column + Chunk::ColumnOf(i);
            StoreIf(at < ends[half], rows[half] + at * sizeof(float),
                    float2{chunk.values[i], chunk.values[i + 1]});
          }
        });
  }
  accumulator.ForEachChunk(factors, [&](int column, const Chunk& chunk) {
    uint32_t words[2][4];
#pragma unroll
    for (int i = 0; i < Chunk::kCount; i += 2) {
      const float left = chunk.values[i], right = chunk.values[i + 1];
      words[Chunk::HalfOf(i)][i / 4] =
          problem.dtype == DataType::kBFloat16
              ? vendor::RoundPair<vendor::BFloat16>(left, right)
              : vendor::RoundPair<T>(left, right);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      TransposeInQuad(words[half]);
      const auto [x, y, z, w] = words[half];
      StoreIf(column < ends[half], rows[half] + column * sizeof(T),
              uint4{x, y, z, w});
    }
  });
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_EPILOGUE_CUH_
