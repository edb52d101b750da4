// Prefill with mma.sync, after FlashAttention-2 (Dao, 2023). A block's warps
// divide a tile's rows, and share its keys. The values of a step arrive while
// its keys are weighed, and the next keys while the values are added.

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/warp_rows.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * vendor::kWarpWidth;

// As large as a thread's 255 registers, and the 99 KiB of sm_86, allow.
template <int kSize>
struct PrefillShared {
  static constexpr int kBands = kSize <= 128 ? 2 : 1;
  static constexpr int kKeys = kSize == 128 ? 48 : 64;
  static constexpr int kWarpRows = kBands * kMmaRows;
  static constexpr int kRows = kWarps * kWarpRows;

  SharedRows<kRows, kSize> queries;
  SharedRows<kKeys, kSize> keys;
  SharedRows<kKeys, kSize> values;
};

template <class T, int kSize, class Shared = PrefillShared<kSize>>
INFINI_OPS_INLINE void AttendTile(const Problem& problem, const Tile& tile,
                                  Shared& shared) {
  constexpr int kKeys = Shared::kKeys;
  const int warp = threadIdx.x / vendor::kWarpWidth;
  const int first_row = warp * Shared::kWarpRows;
  // A warp copies 16 keys of each step.
  const int own_keys = warp * 16;
  const auto gather = [&](auto& to, const Strided& from, KeyPlace place,
                          int size) {
    if (own_keys < kKeys)
      to.template Gather<16>(own_keys, KeyIn(from, tile, place), size);
    vendor::CommitCopies();
  };
  const auto await_block = [] {
    vendor::AwaitCopies<0>();
    __syncthreads();
  };
  const auto place_in = [&](int step_key) {
    return problem.PlaceOf(tile, step_key + own_keys + Lane() % 16);
  };

  const int begin = tile.keys.begin, end = tile.keys.end;
  KeyPlace place = place_in(begin);
  if (begin < end) {
    shared.queries.template Gather<Shared::kWarpRows>(
        first_row, problem.RowIn(problem.q, tile, first_row + Lane()),
        problem.head_size);
    gather(shared.keys, problem.k, place, problem.head_size);
  }
  OuterAccumulator<kSize> earlier[Shared::kBands];
  WarpRows<T, kSize, kKeys, Shared::kBands> rows(problem, tile, first_row,
                                                 earlier);
  for (int key = begin; key < end; key += kKeys) {
    await_block();
    gather(shared.values, problem.v, place, problem.value_size);
    place = place_in(key + kKeys);
    rows.WeighKeys(shared.queries, shared.keys, key);
    await_block();
    if (key + kKeys < end)
      gather(shared.keys, problem.k, place, problem.head_size);
    rows.AddValues(shared.values);
  }
  rows.End();
  rows.Finish(tile, shared.queries);
}

template <class T, int kSize, class Shared = PrefillShared<kSize>>
__global__ void __launch_bounds__(kThreads)
    AmperePrefillKernel(const __grid_constant__ Problem problem,
                        Tiling<Shared::kRows> tiling) {
  vendor::GridDependencySync();
  if constexpr (vendor::kHasMma) {
    Walk walk;
    for (int64_t number = blockIdx.x;; number += gridDim.x) {
      const Tile tile = tiling.Find(problem, number, walk);
      if (tile.rows == 0) break;
      AttendTile<T, kSize>(problem, tile, vendor::DynamicShared<Shared>());
      __syncthreads();
    }
    ClearPadding</*kInPacks=*/true>(problem, threadIdx.x / vendor::kWarpWidth,
                                    kWarps);
  }
}

}  // namespace

Status AmperePrefill(const Problem& problem, int64_t decode_rows) {
  return VisitShape(problem, [&](auto element, auto size) {
    using Shared = PrefillShared<size>;
    const Tiling<Shared::kRows> tiling(problem, decode_rows);
    return LaunchWithShared(
        problem.device, AmperePrefillKernel<decltype(element), size>,
        tiling.Blocks(problem), kThreads, sizeof(Shared), problem, tiling);
  });
}

}  // namespace infini::ops::gpu
