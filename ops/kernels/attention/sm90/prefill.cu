// Prefill with wgmma and TMA, after FlashAttention-3 (Shah et al., 2024). Each
// SM runs one block for the whole call, so that a tile loads while the one
// before it is finished.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm90/mainloop.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "ops/kernels/attention/sm90/producers.cuh"

namespace infini::ops::gpu {
namespace {

constexpr int kThreads = 3 * vendor::kWarpgroupThreads;

// Each thread starts with 168 registers, and the warpgroups trade them.
constexpr int kProducerRegisters = 72;
constexpr int kConsumerRegisters = 216;
static_assert(kProducerRegisters + 2 * kConsumerRegisters == 3 * 168);

template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 1)
    HopperPrefillKernel(const __grid_constant__ QueryMap queries,
                        const __grid_constant__ KeyMap keys,
                        const __grid_constant__ KeyMap values,
                        const __grid_constant__ Problem problem,
                        const __grid_constant__ Schedule schedule) {
  if constexpr (vendor::kHasWgmma) {
    auto& shared = vendor::DynamicShared<HopperShared<kSize>>();
    if (threadIdx.x == 0) shared.Open();
    const int warp = vendor::Shuffle(threadIdx.x / vendor::kWarpWidth, 0);
    __syncthreads();
    vendor::GridDependencySync();
    if (warp < 4) {
      vendor::ShrinkRegistersTo<kProducerRegisters>();
      if (warp == 0) {
        ProduceQueries(problem, queries, schedule, shared);
      } else if (warp == 1) {
        KeyProducer(problem, problem.k, problem.head_size, keys, shared.keys,
                    shared.key_pipeline)
            .Run(shared.next_task, shared.task_pipeline, /*paces=*/true);
      } else if (warp == 2) {
        KeyProducer(problem, problem.v, problem.value_size, values,
                    shared.values, shared.value_pipeline)
            .Run(shared.next_task, shared.task_pipeline, /*paces=*/false);
      } else {
        ClearPadding</*kInPacks=*/true>(problem, 0, 1);
      }
    } else {
      vendor::GrowRegistersTo<kConsumerRegisters>();
      Consumer<T, kSize>(problem, shared, warp / 4 - 1).Run();
    }
  }
}

__global__ void ResetKernel(unsigned long long* count) {
  vendor::GridDependencySync();
  *count = 0;
}

}  // namespace

size_t HopperPrefillBytes(const Problem& problem,
                          vendor::DeviceProperties properties) {
  const int64_t tiles = Tiling<kHopperRows>(problem).ExpectedTiles(problem);
  return tiles > properties.sm_count ? sizeof(*Schedule::claimed) : 0;
}

Status HopperPrefill(const Problem& problem, int64_t decode_rows,
                     vendor::DeviceProperties properties, void* workspace) {
  Schedule schedule{Tiling<kHopperRows>(problem, decode_rows), 1,
                    static_cast<unsigned long long*>(workspace)};
  // With no count to claim tiles by, the card hands them out as blocks.
  unsigned blocks = schedule.tiling.Blocks(problem);
  if (schedule.claimed) {
    blocks = properties.sm_count;
    INFINI_OPS_RETURN_IF_ERROR(
        Launch(problem.device, ResetKernel, 1, 1, schedule.claimed));
  }
  return VisitShape(problem, [&](auto element, auto size) {
    using Shared = HopperShared<size>;
    static_assert(sizeof(Shared) <= 227 << 10);
    const KeyMap keys =
        MapKeys(problem, problem.k, problem.head_size, Shared::kKeys);
    const KeyMap values =
        MapKeys(problem, problem.v, problem.value_size, Shared::kKeys);
    if (problem.page_table)
      schedule.key_alignment = std::max({1, keys.box_keys, values.box_keys});
    return LaunchWithShared(
        problem.device, HopperPrefillKernel<decltype(element), size>, blocks,
        kThreads, sizeof(Shared), MapQueries(problem), keys, values, problem,
        schedule);
  });
}

}  // namespace infini::ops::gpu
