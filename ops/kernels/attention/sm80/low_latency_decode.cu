// Low-latency decode, for calls that are so short that the tile scheduler and
// the merge of split-KV decode would take much of their time. A cluster takes
// one KV head of a sequence, and merges its warps' results in shared memory.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/padding.cuh"
#include "ops/kernels/attention/gpu/split_kv_merge.cuh"
#include "ops/kernels/attention/sm80/kernels.h"
#include "ops/kernels/attention/sm80/low_latency_mainloop.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/nvidia/barrier.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kRows = kLowLatencyRows;
constexpr int kSmWarps = 12;  // An SM has registers for so many.

INFINI_OPS_INLINE int Warps() { return blockDim.x / vendor::kWarpWidth; }

// Shared memory has one for the whole block, and then one for each warp.
template <int kHead>
using PartialRows = float[kRows][PartialRow::Floats(kHead)];

// A warp merges each of the tile's rows from `count` PartialRows, which are
// `part(i, row)`, and stores it.
template <int kHead, class Part>
INFINI_OPS_INLINE void MergeRows(const Problem& problem, const Tile& tile,
                                 int count, Part part) {
#pragma unroll 1
  for (int row = vendor::WarpIndex(); row < tile.rows; row += Warps()) {
    MergedRow<kHead> merged;
    merged.MergeFew(count, [&](int i) { return part(i, row); });
    const auto [query, head] = problem.RowOf(tile, row);
    merged.Store(problem, tile, row, query, head);
  }
}

// A cluster's warps take the steps in turn. With so few that its first block
// has them all, the other blocks return at once.
template <class T, int kHead>
INFINI_OPS_INLINE void Attend(const Problem& problem, Tile tile) {
  using Mainloop = LowLatencyMainloop<T, kHead>;
  auto* const partials = &vendor::DynamicShared<PartialRows<kHead>>();
  const int steps = (tile.keys.end - tile.keys.begin + Mainloop::kKeys - 1u) /
                    Mainloop::kKeys;
  const bool is_split = gridDim.y > 1 && steps > Warps();
  if (!is_split && blockIdx.y > 0) return;

  const int warp = vendor::WarpIndex(), first_step = blockIdx.y * Warps();
  const int busy_warps = min(steps - first_step, Warps());
  if (warp < busy_warps) {
    Mainloop mainloop(problem, tile);
    mainloop.Run(tile.keys.begin + (first_step + warp) * Mainloop::kKeys,
                 gridDim.y * Warps() * Mainloop::kKeys);
    mainloop.StorePartial(partials[1 + warp]);
  }
  __syncthreads();
  const auto of_warp = [&](int i, int row) { return partials[1 + i][row]; };
  if (!is_split) {
    MergeRows<kHead>(problem, tile, busy_warps, of_warp);
    return __syncthreads();
  }
  Tile of_block = tile;
  of_block.partial = partials[0][0];
  __builtin_assume(of_block.partial);
  MergeRows<kHead>(problem, of_block, busy_warps, of_warp);
  vendor::ClusterSync();
  if (blockIdx.y == 0) {
    MergeRows<kHead>(problem, tile, gridDim.y, [&](int i, int row) {
      return vendor::InBlock(partials[0][row], i);
    });
  }
  vendor::RelaxedClusterSync();  // The first block may still be reading.
}

// Tells the compiler what SupportsLowLatencyDecode has checked. That halves the
// instructions ahead of a warp's first load.
template <class T, int kHead>
INFINI_OPS_INLINE Problem Simplified(Problem problem) {
  problem.dtype = std::is_same_v<T, vendor::Float16> ? DataType::kFloat16
                                                     : DataType::kBFloat16;
  problem.value_size = kHead;
  problem.cache_rows = problem.key_begins = {};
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

// The grid is KV heads, a cluster's blocks, and sequences.
template <class T, int kHead>
__global__ void __launch_bounds__(kSmWarps* vendor::kWarpWidth, 1)
    LowLatencyDecodeKernel(const __grid_constant__ Problem given) {
  const Problem problem = Simplified<T, kHead>(given);
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    Tile tile{};
    tile.index = blockIdx.z;
    tile.kv_head = blockIdx.x;
    tile.sequence = problem.SequenceAt(tile.index).As<int>();
    tile.score_descale = tile.value_descale = 1;
    // It has further tiles only if `max_queries_hint` was too low.
    const int rows = tile.sequence.queries * problem.group;
#pragma unroll 1
    for (; tile.first_row < rows; tile.first_row += kRows) {
      tile.rows = min(kRows, rows - tile.first_row);
      tile.keys = problem.Visible(tile.sequence, problem.RowOf(tile, 0).query,
                                  problem.RowOf(tile, tile.rows - 1).query + 1);
      Attend<T, kHead>(problem, tile);
    }
    if (blockIdx.y + 1 < gridDim.y || blockIdx.z > 0) return;
    ClearPadding</*kInPacks=*/true>(problem, vendor::WarpIndex(), Warps());
  }
}

// The warps that take one KV head of a sequence.
struct Cluster {
  int blocks, warps;
};

// Only the device knows the lengths, so this is for the longest that may be.
int64_t MostSteps(const Attention& a) {
  const int64_t window = std::min(a.window_left, a.key_capacity) + kRows;
  return DivideUp(std::min(a.key_capacity, window),
                  LowLatencyKeys(a.head_size));
}

// Nothing balances a ragged batch here. A warp that has so many steps takes
// about as long as split-KV decode needs to start and to merge.
constexpr int kMostWarpSteps = 16;

// The largest that lets all clusters run at once. If none does, the smallest
// that suits the longest sequence.
Cluster ClusterFor(const Attention& a) {
  const int64_t clusters = a.batch * a.kv_heads, steps = MostSteps(a);
  const int64_t sms = vendor::PropertiesOf(a.device).sm_count;
  const int most_blocks = vendor::MaxClusterBlocks(a.device) > 1
                              ? vendor::kMaxLargeClusterBlocks
                              : 1;
  int blocks = std::clamp<int64_t>(
      std::min(DivideUp(steps, kSmWarps), sms / clusters), 1, most_blocks);
  while (blocks > 1 && vendor::ClustersThatFit(a.device, blocks) < clusters)
    --blocks;
  int warps = clusters <= sms ? kSmWarps : kSmWarps / 2;
  for (const int fewer : {4, 3, 2}) {
    if (clusters * warps > sms * kSmWarps && fewer * kMostWarpSteps >= steps)
      warps = fewer;
  }
  return {blocks, warps};
}

template <class T, int kHead>
Status LaunchClusters(const Attention& a) {
  const auto [blocks, warps] = ClusterFor(a);
  return LaunchWithShared(a.device, LowLatencyDecodeKernel<T, kHead>,
                          dim3(a.kv_heads, blocks, a.batch),
                          warps * vendor::kWarpWidth,
                          (1 + warps) * sizeof(PartialRows<kHead>), Problem(a));
}

template <class T>
Status LaunchWithType(const Attention& a) {
  return a.head_size == 64 ? LaunchClusters<T, 64>(a)
                           : LaunchClusters<T, 128>(a);
}

bool Fits32Bits(int64_t stride) { return stride >> 32 == 0; }

bool Has32BitStrides(const Strided& array) {
  return Fits32Bits(array.outer_stride | array.position_stride |
                    array.head_stride);
}

bool Has32BitIndexes(const IndexArray& array) {
  return !array || (array.dtype == DataType::kInt32 &&
                    Fits32Bits(array.row_stride | array.column_stride));
}

bool IsSimple(const Attention& a) {
  const bool has_options = a.softcap > 0 || a.slopes || a.mask || a.slots ||
                           a.q_descale || a.k_descale || a.v_descale ||
                           a.cache_rows || a.key_begins;
  const bool has_usual_heads = a.q_dtype == a.dtype && a.kv_dtype == a.dtype &&
                               a.value_size == a.head_size &&
                               (a.head_size == 64 || a.head_size == 128);
  const bool is_in_32_bits =
      Has32BitStrides(a.q) && Has32BitStrides(a.k) && Has32BitStrides(a.v) &&
      Has32BitStrides(a.out) && Has32BitIndexes(a.query_starts) &&
      Has32BitIndexes(a.key_ends) && Has32BitIndexes(a.page_table);
  return !has_options && has_usual_heads && is_in_32_bits;
}

// Without a hint, packed tokens might be one prompt.
bool HasOneTileEach(const Attention& a) {
  const int64_t rows = a.max_queries_hint > 0
                           ? LikelyRows(a)
                           : a.query_capacity * (a.heads / a.kv_heads);
  return rows <= kRows;
}

}  // namespace

bool SupportsLowLatencyDecode(const Attention& a) {
  if (!SupportsAmperePrefill(a) || !IsSimple(a) || !HasOneTileEach(a) ||
      a.batch >= 1 << 16)
    return false;
  const auto [blocks, warps] = ClusterFor(a);
  // One sequence is always in balance, but needs enough SMs to load it.
  constexpr int kLeastSms = 64;
  return MostSteps(a) <= blocks * warps * kMostWarpSteps ||
         (a.batch == 1 && a.kv_heads * blocks >= kLeastSms);
}

Status RunLowLatencyDecode(const Attention& attention) {
  return attention.dtype == DataType::kFloat16
             ? LaunchWithType<vendor::Float16>(attention)
             : LaunchWithType<vendor::BFloat16>(attention);
}

}  // namespace infini::ops::gpu
