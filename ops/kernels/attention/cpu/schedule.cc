#include "ops/kernels/attention/cpu/schedule.h"

#include <algorithm>

#include "ops/kernels/attention/cpu/factors.h"
#include "platforms/cpu/tasks.h"

namespace infini::ops::cpu {
namespace {

constexpr int64_t kLeastSplitKeys = 1024;
constexpr int64_t kMostSplits = 64;
constexpr int64_t kMostSplitRows = kRowStep;

// The more rows a task has, the less it costs each to stage the keys. But their
// queries and sums should fit the L2 cache, and each thread needs a few tasks.
int64_t TaskRows(const Attention& attention) {
  constexpr int64_t kMostElements = 1 << 18, kTasksPerThread = 4;
  int64_t rows = kMostTaskRows;
  const double all_rows = 1.0 * attention.heads * attention.query_capacity *
                          (attention.query_starts ? 1 : attention.batch);
  const int64_t elements = attention.head_size + attention.value_size;
  while (rows > 2 * kRowStep &&
         (elements > kMostElements / rows ||
          all_rows < rows * kTasksPerThread * TeamSize()))
    rows /= 2;
  return rows;
}

}  // namespace

// How a sequence is cut, for each head of keys.
struct Schedule::Cuts {
  int64_t rows;
  KeyRange keys;
  int64_t splits;
  int64_t tasks;
  int64_t partials;
};

Schedule::Cuts Schedule::CutsOf(const Sequence& sequence) const {
  const int64_t rows =
      sequence.queries * (attention_->heads / attention_->kv_heads);
  const KeyRange keys = attention_->Visible(sequence, 0, sequence.queries);
  const int64_t splits =
      rows > kMostSplitRows ? 1
      : has_fixed_splits_
          ? FixedSplits(keys).count()
          : std::clamp<int64_t>((keys.end - keys.begin) / kLeastSplitKeys, 1,
                                kMostSplits);
  return {rows, keys, splits, DivideUp(rows, task_rows_) * splits,
          splits > 1 ? splits * rows : 0};
}

StatusOr<Schedule> Schedule::For(const Attention& attention,
                                 int64_t partial_bytes, Scratch& scratch) {
  Schedule schedule;
  schedule.attention_ = &attention;
  schedule.has_fixed_splits_ = is_batch_invariant();
  schedule.task_rows_ = TaskRows(attention);
  int64_t partials = 0;
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Cuts cuts = schedule.CutsOf(attention.SequenceAt(i));
    partials += attention.kv_heads * cuts.partials;
    schedule.most_rows_ = std::max(cuts.rows, schedule.most_rows_);
    schedule.products_ += 1.0 * attention.kv_heads * cuts.rows *
                          (cuts.keys.end - cuts.keys.begin + 1);
  }
  const auto carve = [&](Arena arena) {
    schedule.starts_ = arena.Take<Start>(attention.batch + 1);
    schedule.partials_ = arena.Take<char>(partials * partial_bytes);
    return arena.bytes();
  };
  const int64_t bytes = carve(Arena());
  char* const memory = scratch.Reserve(bytes);
  if (!memory) return OutOfMemory(bytes);
  carve(Arena(memory));

  Start next{};
  for (int64_t i = 0; i < attention.batch; ++i) {
    const Cuts cuts = schedule.CutsOf(attention.SequenceAt(i));
    schedule.starts_[i] = next;
    next.task += attention.kv_heads * cuts.tasks;
    next.partial += attention.kv_heads * cuts.partials;
  }
  schedule.starts_[attention.batch] = next;
  return schedule;
}

AttentionTask Schedule::TaskAt(int64_t index) const {
  const Attention& attention = *attention_;
  const Start* start =
      std::partition_point(starts_, starts_ + attention.batch,
                           [&](const Start& s) { return s.task <= index; }) -
      1;
  AttentionTask task;
  task.batch = start - starts_;
  task.sequence = attention.SequenceAt(task.batch);
  const Cuts cuts = CutsOf(task.sequence);
  index -= start->task;
  task.kv_head = index / cuts.tasks;
  task.group = attention.heads / attention.kv_heads;
  task.scale = attention.scale *
               FactorOr(attention.q_descale, task.batch, task.kv_head, 1) *
               FactorOr(attention.k_descale, task.batch, task.kv_head, 1);
  // The last rows come first, since a causal mask makes them the longest.
  const int64_t part = cuts.tasks - 1 - index % cuts.tasks;
  const int64_t steps = DivideUp(cuts.rows, kRowStep);
  const int64_t ranges = cuts.tasks / cuts.splits;
  const auto first_row = [&](int64_t range) {
    const int64_t step =
        steps / ranges * range + std::min(range, steps % ranges);
    return std::min(step * kRowStep, cuts.rows);
  };
  task.first_row = first_row(part / cuts.splits);
  task.rows = first_row(part / cuts.splits + 1) - task.first_row;
  task.split = part % cuts.splits;
  task.splits = cuts.splits;
  task.first_partial = start->partial + task.kv_head * cuts.partials;
  const auto [begin, end] = attention.Visible(task.sequence, task.Query(0),
                                              task.Query(task.rows - 1) + 1);
  if (has_fixed_splits_) {
    task.keys = {begin, end};
    if (cuts.splits > 1) task.keys = FixedSplits(task.keys)[task.split];
    task.origin = 0;
    return task;
  }
  const int64_t length = DivideUp(end - begin, cuts.splits);
  task.keys = {begin + task.split * length,
               std::min(begin + (task.split + 1) * length, end)};
  task.origin = cuts.splits > 1 ? task.keys.begin : cuts.keys.begin;
  return task;
}

}  // namespace infini::ops::cpu
