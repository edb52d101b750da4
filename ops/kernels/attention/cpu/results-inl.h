// Where a task's sums go: to the outputs, or to partial results that merge.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_RESULTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_RESULTS_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_RESULTS_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_RESULTS_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "ops/kernels/attention/cpu/factors.h"
#include "ops/kernels/attention/cpu/scores-inl.h"
#include "platforms/cpu/tasks.h"

INFINI_OPS_BEGIN_KERNEL

// One row's softmax so far, with weights of exp(score - maximum).
template <class Sum>
struct RowState {
  Sum maximum;
  Sum total;
  Sum* values;  // Their weighted sum, with room for whole vectors.
};

// How the splits of a range of rows run.
enum class Splits : bool { kAtOnce, kInTurn };

template <class Sum>
class Results {
 public:
  static int64_t PartialBytes(const Attention& attention) {
    return (RoundUp(attention.value_size, kLanes<Sum>) + 2) * sizeof(Sum);
  }

  // Splits that run in turn share one partial result for each row.
  Results(const Attention& attention, char* partials, Splits splits)
      : attention_(attention), partials_(partials), splits_(splits) {}

  // Takes a row of a task, and may overwrite its values.
  void Put(const AttentionTask& task, int64_t row, RowState<Sum> state) const {
    if (task.splits == 1) return Write(task, row, state);
    if (task.split == 0 || splits_ == Splits::kAtOnce)
      return Keep(state, PartialAt(task, task.split, row));
    Sum* const partial = PartialAt(task, 0, row);
    const RowState<Sum> merged = Merged(StateOf(partial), state);
    if (task.split + 1 == task.splits) return Write(task, row, merged);
    partial[0] = merged.maximum;
    partial[1] = merged.total;
  }

  // Writes the rows that `task` shares with the splits that ran at once, when
  // all are done.
  void Merge(const AttentionTask& task) const {
    for (int64_t row = 0; row < task.rows; ++row) {
      RowState<Sum> merged = StateOf(PartialAt(task, 0, row));
      for (int64_t split = 1; split < task.splits; ++split)
        merged = Merged(merged, StateOf(PartialAt(task, split, row)));
      Write(task, row, merged);
    }
  }

  // Gives packed tokens `begin` to `end` the result of a query with no key.
  void Clear(int64_t begin, int64_t end) const {
    Sum zero = 0;
    for (int64_t token = begin; token < end; ++token) {
      for (int64_t head = 0; head < attention_.heads; ++head) {
        WriteValues(&zero, 0, attention_.out.At(0, token, head));
        if (attention_.lse)
          WriteLse(kHidden<float>, attention_.lse.At(0, token, head));
      }
    }
  }

 private:
  Sum* PartialAt(const AttentionTask& task, int64_t split, int64_t row) const {
    const int64_t index = task.first_partial + split * task.rows + row;
    return reinterpret_cast<Sum*>(partials_ + index * PartialBytes(attention_));
  }

  static RowState<Sum> StateOf(Sum* partial) {
    return {partial[0], partial[1], partial + 2};
  }

  void Keep(RowState<Sum> state, Sum* partial) const {
    partial[0] = state.maximum;
    partial[1] = state.total;
    std::copy_n(state.values, attention_.value_size, partial + 2);
  }

  // The values are left where those of `first` are.
  RowState<Sum> Merged(RowState<Sum> first, RowState<Sum> second) const {
    using V = Vector<Sum>;
    const Sum maximum = std::max(first.maximum, second.maximum);
    const V baseline = Baseline(Splat<V>(maximum));
    const V of_first = Weight(Splat<V>(first.maximum), baseline);
    const V of_second = Weight(Splat<V>(second.maximum), baseline);
    for (int64_t i = 0; i < attention_.value_size; i += kLanes<Sum>) {
      hn::StoreU(MulAdd(of_second, Load(second.values + i),
                        of_first * Load(first.values + i)),
                 Tag<Sum>(), first.values + i);
    }
    return {maximum,
            hn::GetLane(of_first) * first.total +
                hn::GetLane(of_second) * second.total,
            first.values};
  }

  void Write(const AttentionTask& task, int64_t row,
             RowState<Sum> state) const {
    const Tag<Sum> tag;
    const double sink = SinkOf(task.Head(row));
    double factor = FactorOr(attention_.v_descale, task.batch, task.kv_head, 1);
    if (sink != kHidden<double>)
      factor *= state.total / (state.total + std::exp(sink - state.maximum));
    const auto total = hn::Set(tag, state.total);
    for (int64_t i = 0; i < attention_.value_size; i += kLanes<Sum>) {
      hn::StoreU(state.total == 0
                     ? hn::Zero(tag)
                     : Load(state.values + i) / total * hn::Set(tag, factor),
                 tag, state.values + i);
    }
    WriteValues(state.values, sizeof(Sum), task.At(attention_.out, row));
    if (!attention_.lse) return;
    const Sum lse = state.maximum + std::log(state.total);
    WriteLse(attention_.lse_omits_sinks ? lse : LogAddExp(lse, sink),
             task.At(attention_.lse, row));
  }

  double SinkOf(int64_t head) const {
    if (!attention_.sinks) return kHidden<double>;
    return LoadAs<double>(attention_.sinks.At(0, 0, head),
                          attention_.sink_dtype);
  }

  static double LogAddExp(double lse, double sink) {
    if (sink == kHidden<double>) return lse;
    return std::max(lse, sink) + std::log1p(std::exp(-std::abs(lse - sink)));
  }

  void WriteValues(Sum* values, int64_t stride, char* to) const {
    Convert({reinterpret_cast<char*>(values), stride, kDataTypeOf<Sum>},
            {to, attention_.out.element_stride, attention_.dtype},
            attention_.value_size);
  }

  static void WriteLse(float lse, char* to) {
    std::memcpy(to, &lse, sizeof(lse));
  }

  const Attention& attention_;
  char* partials_;
  Splits splits_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_RESULTS_INL_H_
