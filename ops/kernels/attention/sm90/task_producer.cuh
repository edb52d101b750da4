// The warp of the Hopper kernel that picks tiles and loads their queries.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TASK_PRODUCER_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TASK_PRODUCER_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/row_loads.cuh"
#include "ops/kernels/attention/sm90/shared.cuh"
#include "ops/kernels/attention/sm90/tma_maps.cuh"
#include "platforms/nvidia/streaming.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

template <class Shared>
INFINI_OPS_INLINE void LoadQueries(const Problem& problem, const RowMap& map,
                                   const Tile& tile, Shared& shared,
                                   unsigned n) {
  using T = typename Shared::Heads::T;
  const auto [query, head] = problem.RowOf(tile, 0);
  const int position = tile.sequence.first_query + query;
  const int outer = min(tile.index, map.last_outer);
  // A single slot is not empty until the queries are nearly due.
  if (Shared::kQuerySlots == 1 && map && n > 0 && Lane() == 0) {
#pragma unroll 1
    for (int column = 0; column < Shared::kHead; column += kPanelColumns)
      vendor::TmaPrefetch(map.tensor, column, head, position, outer);
  }
  auto& slot = shared.queries[shared.query_pipeline.AwaitEmpty(n)];
  if (!map) {
    // What is left in the rows past the last does no harm.
#pragma unroll 1
    for (int first = 0; first < tile.rows; first += vendor::kWarpWidth) {
      StartRows<T>(slot, first, min(tile.rows - first, vendor::kWarpWidth),
                   problem.RowIn(problem.q, tile, first + Lane()),
                   problem.q_rows);
    }
    vendor::CommitCopies();
    vendor::AwaitCopies<0>();
    WidenRows<T>(slot, 0, tile.rows, problem.q_rows);
    vendor::FenceAsyncProxy();
    return shared.query_pipeline.Publish(n);
  }
  if (Lane() > 0) return;
  vendor::Barrier& filled = shared.query_pipeline.filled(n);
  filled.ArriveAndExpect(sizeof(slot));
#pragma unroll
  for (int column = 0; column < Shared::kHead; column += kPanelColumns) {
    vendor::TmaLoad(slot.address() + slot.Offset(0, column), map.tensor, column,
                    head, position, outer, filled);
  }
}

// While keys stream in, a miss in the page table would wait behind them. It
// asks for the first 2048 entries.
INFINI_OPS_INLINE void PrefetchTable(const Problem& problem, const Tile& tile) {
  const IndexArray& table = problem.table;
  if (!table || tile.keys.begin >= tile.keys.end) return;
  uint32_t first = tile.sequence.first_key + tile.keys.begin;
  uint32_t last = tile.sequence.first_key + tile.keys.end - 1;
  problem.by_entry_keys.Divide(first);
  problem.by_entry_keys.Divide(last);
#pragma unroll
  for (int line = 0; line < 64; line += vendor::kWarpWidth) {
    const uint32_t column = min(first + 32 * (line + Lane()), last);
    vendor::PrefetchLine(table.data + tile.sequence.row * table.row_stride +
                         column * table.column_stride);
  }
}

template <class Scheduler, class Shared>
INFINI_OPS_INLINE void ProduceTasks(const Problem& problem, const RowMap& map,
                                    Scheduler& scheduler, Shared& shared) {
  for (unsigned n = 0;; ++n) {
    shared.wants_task.Await(n - 1);
    Task task(scheduler.Next());
    task.Summarize(problem);
    const int slot = shared.task_pipeline.AwaitEmpty(n);
    if (Lane() == 0) shared.tasks[slot] = task;
    shared.task_pipeline.Publish(n);
    if (task.rows == 0) return;
    PrefetchTable(problem, task);
    LoadQueries(problem, map, task, shared, n);
    __syncwarp();
  }
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_TASK_PRODUCER_CUH_
