// What the decodes with no tile scheduler share. They take the usual layers
// alone, which keeps their code short: a cold kernel waits for each
// instruction. A cluster has one KV head of a sequence.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SIMPLE_DECODE_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SIMPLE_DECODE_CUH_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/padding.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"

namespace infini::ops::gpu {

inline constexpr int kDecodeRows = 8;  // Of a tile.

template <int kHead>
using PartialRows = float[kDecodeRows][PartialRow::Floats(kHead)];

bool IsSimpleDecode(const Attention& attention);

// The most blocks, up to those `wanted`, with which all clusters run at once.
int ClusterBlocksFor(const Attention& attention, int64_t wanted);

template <class Visit>
Status VisitSimpleHeads(const Attention& attention, Visit visit) {
  const auto with = [&](auto element) {
    using T = decltype(element);
    return attention.head_size == 64 ? visit(HeadTraits<T, 64>())
                                     : visit(HeadTraits<T, 128>());
  };
  return attention.dtype == DataType::kFloat16 ? with(vendor::Float16())
                                               : with(vendor::BFloat16());
}

// Tells the compiler what IsSimpleDecode has checked. That halves the
// instructions ahead of a warp's first load.
template <class T, int kHead>
INFINI_OPS_INLINE Problem Simplified(Problem problem) {
  problem.dtype = std::is_same_v<T, vendor::Float16> ? DataType::kFloat16
                                                     : DataType::kBFloat16;
  problem.value_size = kHead;
  problem.cache_rows = problem.key_begins = {};
  problem.slots = {}, problem.mask = problem.slopes = {};
  problem.summary.words = nullptr;
  problem.log2_softcap = 0, problem.is_plain = true;
  const auto narrow = [](int64_t& number) {
    number = static_cast<uint32_t>(number);
  };
  narrow(problem.query_capacity), narrow(problem.key_capacity);
  for (Strided* array : {&problem.q, &problem.k, &problem.v, &problem.out}) {
    narrow(array->outer_stride), narrow(array->position_stride);
    narrow(array->head_stride);
    array->element_stride = sizeof(T);
  }
  for (IndexArray* array :
       {&problem.query_starts, &problem.key_ends, &problem.table}) {
    narrow(array->row_stride), narrow(array->column_stride);
    array->dtype = DataType::kInt32;
  }
  return problem;
}

INFINI_OPS_INLINE int Warps() { return blockDim.x / vendor::kWarpWidth; }

// Calls `attend(tile)` for the cluster's rows, and clears the padding tokens.
// The grid is KV heads, a cluster's blocks, and sequences.
template <class Attend>
INFINI_OPS_INLINE void ForEachTile(const Problem& problem, Attend attend) {
  Tile tile{};
  tile.index = blockIdx.z;
  tile.kv_head = blockIdx.x;
  tile.sequence = problem.SequenceAt(tile.index).As<int>();
  tile.score_descale = tile.value_descale = 1;
  // It has further tiles only if `max_queries_hint` was too low.
  const int rows = tile.sequence.queries * problem.group;
#pragma unroll 1
  for (; tile.first_row < rows; tile.first_row += kDecodeRows) {
    tile.rows = min(kDecodeRows, rows - tile.first_row);
    tile.keys = problem.Visible(tile.sequence, problem.RowOf(tile, 0).query,
                                problem.RowOf(tile, tile.rows - 1).query + 1);
    attend(tile);
  }
  if (blockIdx.y + 1 < gridDim.y || blockIdx.z > 0) return;
  ClearPadding</*kInPacks=*/true>(problem, vendor::WarpIndex(), Warps());
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SIMPLE_DECODE_CUH_
