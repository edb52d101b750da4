// Cuts attention into tasks. Where a sequence's keys are cut depends on it
// alone, and its rows are cut only between panels. So its bits are the same in
// any batch and with any number of threads. Under batch invariance the cuts
// depend on nothing, so a token's bits are also the same in any chunk.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCHEDULE_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCHEDULE_H_

#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/attention.h"
#include "platforms/cpu/tasks.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::cpu {

// A task starts at a multiple of the first, which every panel's width divides.
inline constexpr int64_t kRowStep = 64;
inline constexpr int64_t kMostTaskRows = 1024;

// The splits of batch invariance. An empty one changes no bit of a merge.
class FixedSplits {
 public:
  static constexpr int64_t kKeys = 768;  // Whole blocks, for every kernel.

  explicit FixedSplits(KeyRange keys) : keys_(keys) {}

  int64_t count() const {
    return std::max<int64_t>(DivideUp(keys_.end, kKeys) - keys_.begin / kKeys,
                             1);
  }

  KeyRange operator[](int64_t split) const {
    const int64_t begin = (keys_.begin / kKeys + split) * kKeys;
    return {std::max(begin, keys_.begin), std::min(begin + kKeys, keys_.end)};
  }

 private:
  KeyRange keys_;
};

// A row is one head of one query. The rows that share a head of keys are
// counted query by query, and a task has some of them, over a range of their
// keys.
struct AttentionTask {
  int64_t Query(int64_t row) const { return (first_row + row) / group; }
  int64_t Head(int64_t row) const {
    return kv_head * group + (first_row + row) % group;
  }

  int64_t sequence_rows() const { return sequence.queries * group; }

  // The row's first element in `q`, `out` or `lse`.
  char* At(const Strided& tensor, int64_t row) const {
    return tensor.At(batch, sequence.first_query + Query(row), Head(row));
  }

  int64_t batch;
  Sequence sequence;
  int64_t kv_head;
  int64_t group;
  int64_t first_row;
  int64_t rows;
  KeyRange keys;
  int64_t origin;  // The key that blocks are counted from.
  double scale;    // With the descales of the queries and keys.

  // A few rows over many keys are split. Each split then leaves a partial
  // result for each row, one split after the other.
  int64_t split;
  int64_t splits;
  int64_t first_partial;  // Of the first split.
};

class Schedule {
 public:
  // Has room for partial results of `partial_bytes` each. It lives in the
  // memory of `scratch`.
  static StatusOr<Schedule> For(const Attention& attention,
                                int64_t partial_bytes, Scratch& scratch);

  int64_t task_count() const { return starts_[attention_->batch].task; }
  AttentionTask TaskAt(int64_t index) const;

  // If so, a task that is not split must run its FixedSplits in turn.
  bool has_fixed_splits() const { return has_fixed_splits_; }
  int64_t most_rows() const { return most_rows_; }  // Of any sequence.
  double products() const { return products_; }     // Of rows with keys.
  bool has_splits() const { return starts_[attention_->batch].partial > 0; }
  char* partials() const { return partials_; }

 private:
  struct Start {
    int64_t task;
    int64_t partial;
  };

  struct Cuts;

  Cuts CutsOf(const Sequence& sequence) const;

  const Attention* attention_;
  bool has_fixed_splits_;
  Start* starts_;  // Of each sequence, and of the end.
  char* partials_;
  int64_t task_rows_;  // At most.
  int64_t most_rows_ = 0;
  double products_ = 0;
};

}  // namespace infini::ops::cpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCHEDULE_H_
