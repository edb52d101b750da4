// Split-KV under batch invariance. A sequence's keys are split at fixed places,
// each split has a softmax of its own, and their results are folded in order.
//
// Few tiles spread their splits over several blocks each, and a second kernel
// folds them. Else a block takes a tile's splits in turn, and folds them as it
// goes. Both give the same bits.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLITS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLITS_CUH_

#include <cstddef>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "ops/kernels/attention/sm80/task.cuh"

namespace infini::ops::gpu {

// Longer splits would slow a decode, and shorter ones a prefill. There a
// split's start and its fold take nearly as long as two steps.
inline constexpr int kSplitSteps = 8;

struct SplitRange {
  int first, count;
};

// Those that hold any of `keys`.
INFINI_OPS_INLINE SplitRange SplitsOf(BasicKeyRange<int> keys, int split_keys) {
  const int first = keys.begin / split_keys;
  return {first,
          keys.begin < keys.end ? (keys.end - 1) / split_keys + 1 - first : 0};
}

// A tile, or one split of its keys.
struct SplitTask : Task {
  int tile_end;    // The whole tile's `keys.end`.
  int next_split;  // That this block takes of the tile. 0 if there is none.
  bool continues;  // Whether this block has taken one before.
};

struct FixedSplits {
  FixedSplits() = default;
  FixedSplits(const Attention& attention, const Workers& workers);

  size_t bytes() const;  // Of `partials`.

  // Folds the splits that were spread, and writes their results.
  Status Merge(const Attention& attention) const;

  // Whether the sequence's splits go through `partials`.
  INFINI_OPS_INLINE bool Spreads(const BasicSequence<int>& sequence) const {
    return keys < sequence.keys && sequence.keys <= splits * keys;
  }

  // That of the tile's first row.
  INFINI_OPS_INLINE float* PartialOf(const Tile& tile, int split) const {
    const int token = tile.index * sequence_tokens + tile.sequence.first_query;
    return partials + split * split_floats +
           ((tile.kv_head * tokens + token) * group + tile.first_row) *
               row_floats;
  }

  // Returns the block's task after its `last`, which is null at first. A whole
  // warp calls it.
  template <class Scheduler>
  INFINI_OPS_INLINE SplitTask Next(Scheduler& scheduler,
                                   const SplitTask* last) const {
    if (vendor::AnyLane(last && last->next_split)) {
      SplitTask task = *last;
      task.continues = true;
      return Narrowed(task, task.next_split);
    }
    const int turn = blockIdx.x % tile_blocks;
    for (;;) {
      const Tile tile = scheduler.Next();
      const int split = tile.keys.begin / keys + turn;
      const bool has_split =
          turn == 0 || (Spreads(tile.sequence) && split * keys < tile.keys.end);
      if (vendor::AnyLane(has_split || tile.rows == 0))
        return Narrowed({Task(tile), tile.keys.end}, split);
    }
  }

  int keys = 0;         // Of a split.
  int tile_blocks = 1;  // That take a tile's splits in turn.

  // PartialRows, as [splits, KV heads, tokens, group].
  float* partials = nullptr;
  int splits = 0, tokens = 0, group = 0;
  int sequence_tokens = 0;  // 0 if they are packed.
  int row_floats = 0, split_floats = 0;

 private:
  INFINI_OPS_INLINE SplitTask Narrowed(SplitTask task, int split) const {
    const bool spreads = Spreads(task.sequence);
    const int begin = split * keys, next = split + (spreads ? tile_blocks : 1);
    task.keys = {max(begin, task.keys.begin), min(begin + keys, task.tile_end)};
    task.next_split = next * keys < task.tile_end ? next : 0;
    if (spreads) task.partial = PartialOf(task, split);
    return task;
  }
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLITS_CUH_
