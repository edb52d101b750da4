// The three warps that feed the Hopper kernel. One picks tiles and loads their
// queries, one loads keys, and one loads values.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PRODUCERS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PRODUCERS_CUH_

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm90/pipeline.cuh"
#include "ops/kernels/attention/sm90/tma_maps.cuh"
#include "platforms/nvidia/tma.cuh"

namespace infini::ops::gpu {

struct Schedule {
  // A block's first tile has the block's number.
  INFINI_OPS_INLINE int64_t After(int64_t number) const {
    if (!claimed) return number + gridDim.x;
    if (Lane() == 0) number = gridDim.x + atomicAdd(claimed, 1);
    return vendor::Shuffle(number, 0);
  }

  Tiling<kHopperRows> tiling;
  int key_alignment;  // Steps start at its multiples in the cache. A power
                      // of 2.
  unsigned long long* claimed;  // Counts the later tiles. May be null.
};

template <class AnyPipeline>
INFINI_OPS_INLINE void PublishGathered(AnyPipeline& pipeline, unsigned n) {
  vendor::CommitCopies();
  vendor::AwaitCopies<0>();
  vendor::FenceAsyncProxy();
  pipeline.Publish(n);
}

template <int kKeys>
INFINI_OPS_INLINE Task TaskFor(const Tile& tile, int key_alignment) {
  const int begin = tile.keys.begin, end = tile.keys.end;
  const int position = tile.sequence.first_key + begin;
  const int first = begin - (position & (key_alignment - 1));
  return {tile, first, begin < end ? (end - first + kKeys - 1) / kKeys : 0};
}

// Fills the slot of the ring's item `n`, which is empty.
template <int kSize, class AnyPipeline>
INFINI_OPS_INLINE void LoadQueries(const Problem& problem, const QueryMap& map,
                                   const Tile& tile,
                                   SharedRows<kHopperRows, kSize>& slot,
                                   AnyPipeline& pipeline, unsigned n) {
  if (!map.exists) {
#pragma unroll 1
    for (int row = 0; row < kHopperRows; row += vendor::kWarpWidth) {
      slot.template Gather<vendor::kWarpWidth>(
          row, problem.RowIn(problem.q, tile, row + Lane()), problem.head_size);
    }
    return PublishGathered(pipeline, n);
  }
  vendor::Barrier& filled = pipeline.filled(n);
  if (Lane() > 0) return filled.Arrive();
  const auto [query, head] = problem.RowOf(tile, 0);
  vendor::FenceAsyncProxy();  // An earlier tile's results were in the slot.
  filled.ArriveAndExpect(sizeof(slot));
#pragma unroll
  for (int column = 0; column < kSize; column += kPanelColumns) {
    vendor::TmaLoad(slot.address() + slot.Offset(0, column), map.tensor, column,
                    head, tile.sequence.first_query + query,
                    min(tile.index, int64_t{map.last_sequence}), filled);
  }
}

template <class Shared>
INFINI_OPS_INLINE void ProduceQueries(const Problem& problem,
                                      const QueryMap& map,
                                      const Schedule& schedule,
                                      Shared& shared) {
  Walk walk;
  int64_t number = blockIdx.x;
  for (unsigned n = 0;; ++n) {
    // A tile that is claimed late goes to the block that is free first.
    shared.task_pipeline.AwaitEmpty(n);
    if (n > 0) number = schedule.After(number);
    const Tile tile = schedule.tiling.Find(problem, number, walk);
    const Task task = TaskFor<Shared::kKeys>(tile, schedule.key_alignment);
    if (Lane() == 0) shared.next_task = task;
    shared.task_pipeline.Publish(n);

    const int slot = shared.query_pipeline.AwaitEmpty(n);
    if (Lane() == 0) shared.tasks[slot] = task;
    if (tile.rows == 0) return shared.query_pipeline.Publish(n);
    LoadQueries(problem, map, tile, shared.queries[slot], shared.query_pipeline,
                n);
    __syncwarp();
  }
}

// The warp that loads `k`, or the one that loads `v`.
template <int kKeys, int kSize, int kSlots>
class KeyProducer {
 public:
  using Keys = SharedRows<kKeys, kSize>;

  INFINI_OPS_INLINE KeyProducer(const Problem& problem, const Strided& array,
                                int size, const KeyMap& map,
                                SharedRows<kKeys, kSize> (&slots)[kSlots],
                                Pipeline<kSlots>& pipeline)
      : problem_(problem),
        array_(array),
        size_(size),
        map_(map),
        slots_(slots),
        ring_(pipeline) {}

  // With `paces`, the next tile is not picked until this one's last step is on
  // its way.
  INFINI_OPS_INLINE void Run(const Task& next_task, TaskPipeline& task_pipeline,
                             bool paces) {
    for (unsigned n = 0;; ++n) {
      task_pipeline.AwaitFilled(n);
      const Task task = next_task;
      if (task.tile.rows == 0) return;
      if (!paces) task_pipeline.Release(n);
      Load(task);
      if (paces) task_pipeline.Release(n);
    }
  }

 private:
  INFINI_OPS_INLINE void Load(const Task& task) {
    const Sequence& sequence = task.tile.sequence;
    const KeyRange in_use = problem_.Visible(sequence, 0, sequence.queries);
    for (int i = 0; i < task.steps; ++i, ++step_) {
      const int key = task.first_key + i * kKeys;
      // TMA would bring keys that are not in use too, and those may be NaN.
      if (map_.box_keys > 0 && in_use.begin <= key &&
          key + kKeys <= in_use.end) {
        CopyBoxes(task.tile, key);
      } else {
        Gather(task.tile, key);
      }
    }
  }

  // A lane finds each box. Page -1 is outside the tensor, and gives zeros.
  INFINI_OPS_INLINE void CopyBoxes(const Tile& tile, int first_key) {
    const int row = Lane() * map_.box_keys;
    const KeyPlace place =
        row < kKeys ? problem_.PlaceOf(tile.sequence, first_key + row)
                    : KeyPlace{};
    const int page = Clamped(place.page, -1, map_.last_page);
    const int head = min(static_cast<int>(tile.kv_head), map_.last_head);
    const uint32_t slot = slots_[ring_.AwaitEmpty(step_)].address();
    vendor::Barrier& filled = ring_.filled(step_);
    if (Lane() == 0) filled.ArriveAndExpect(sizeof(Keys));
    __syncwarp();
    if (row >= kKeys) return;
#pragma unroll
    for (int column = 0; column < kSize; column += kPanelColumns) {
      vendor::TmaLoad(slot + Keys::Offset(row, column), map_.tensor, column,
                      place.position, head, page, filled);
    }
  }

  INFINI_OPS_INLINE void Gather(const Tile& tile, int first_key) {
    constexpr int kWidth = vendor::kWarpWidth;
    const char* rows[kKeys / kWidth];
#pragma unroll
    for (int i = 0; i < kKeys; i += kWidth) {
      rows[i / kWidth] =
          KeyIn(array_, tile, problem_.PlaceOf(tile, first_key + i + Lane()));
    }
    Keys& slot = slots_[ring_.AwaitEmpty(step_)];
#pragma unroll
    for (int i = 0; i < kKeys; i += kWidth)
      slot.template Gather<kWidth>(i, rows[i / kWidth], size_);
    PublishGathered(ring_, step_);
  }

  const Problem& problem_;
  const Strided& array_;
  const int size_;
  const KeyMap& map_;
  Keys (&slots_)[kSlots];
  Pipeline<kSlots>& ring_;
  unsigned step_ = 0;  // Counted over all tiles.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_PRODUCERS_CUH_
