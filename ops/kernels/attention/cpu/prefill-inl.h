// A task of many rows. Every vector runs along the rows: the queries are packed
// once, the weights come out as a panel, and the softmax sums no lanes.

// No include guard: attend.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "ops/kernels/attention/cpu/results-inl.h"
#include "ops/kernels/attention/cpu/staging-inl.h"
#include "platforms/cpu/pack-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class Dot>
class Prefill {
  using Sum = typename Dot::Sum;
  using V = typename Dot::V;
  // The weights keep all their bits, so the values are widened.
  using ValueDot = WideningDot<kDataTypeOf<Sum>>;

 public:
  Prefill(const Attention& attention, Arena& arena)
      : attention_(attention),
        shares_lines_(attention.values_are_keys() && Dot::kPerWord == 1),
        words_(WordsIn<Dot>(attention.head_size)),
        // An odd number of vectors, so that a column spreads over the cache.
        room_((DivideUp(attention.value_size, kLanes<Sum>) | 1) * kLanes<Sum>),
        value_stride_(shares_lines_ ? words_ : room_),
        height_(RoundUp(attention.value_size, kTileRows)),
        queries_(arena.Take<Sum>(kTaskRows * words_)),
        sums_(arena.Take<Sum>(kTaskRows * height_)),
        maxima_(arena.Take<Sum>(kTaskRows)),
        totals_(arena.Take<Sum>(kTaskRows)),
        keys_(arena.Take<Sum>(kBlockKeys * words_)),
        values_(arena.Take<Sum>(kBlockKeys * room_)),
        scores_(arena.Take<Sum>(kBlockKeys * kWidth)),
        biases_(arena.Take<Sum>(kBlockKeys * kWidth)) {}

  void Run(const AttentionTask& task, const Results<Sum>& results) {
    for (int64_t first = 0; first < task.rows; first += kWidth)
      Start(task, PartAt(task, first));
    for (int64_t begin = task.keys.begin; begin < task.keys.end;
         begin += kBlockKeys) {
      const KeyRange block{begin, std::min(begin + kBlockKeys, task.keys.end)};
      is_staged_ = false;
      for (int64_t first = 0; first < task.rows; first += kWidth)
        AddBlock(task, PartAt(task, first), block);
    }
    for (int64_t first = 0; first < task.rows; first += kWidth)
      Finish(task, PartAt(task, first), results);
  }

 private:
  static constexpr int64_t kWidth = kPanelWidth<Sum>;
  static constexpr int64_t kWord = sizeof(Sum);

  // The rows of one panel.
  struct Part {
    int64_t first;
    int64_t rows;
    int64_t width;
    Sum* queries;
    Sum* sums;
  };

  Part PartAt(const AttentionTask& task, int64_t first) const {
    const int64_t rows = std::min(kWidth, task.rows - first);
    return {first, rows, RoundUp(rows, kLanes<Sum>), queries_ + first * words_,
            sums_ + first * height_};
  }

  static Words WordsAt(const Sum* data, int64_t stride, int64_t step = 1) {
    return {reinterpret_cast<const char*>(data), stride * kWord, step * kWord};
  }

  void Start(const AttentionTask& task, const Part& part) const {
    for (int64_t i = 0; i < part.rows; ++i) {
      StageQuery(attention_, task, part.first + i,
                 RoomIn<Dot>(keys_ + i * words_, attention_.head_size));
    }
    Transpose(WordsAt(keys_, words_), part.rows, words_, part.queries,
              part.width);
    std::fill_n(part.sums, height_ * part.width, 0);
    std::fill_n(maxima_ + part.first, part.width, kHidden<Sum>);
    std::fill_n(totals_ + part.first, part.width, 0);
  }

  void StageBlock(const AttentionTask& task, KeyRange block) const {
    const Attention& a = attention_;
    const auto keys = CacheLines::Keys(a), values = CacheLines::Values(a);
    const bool values_are_keys = a.values_are_keys();
    for (int64_t key = block.begin; key < block.end; ++key) {
      constexpr int64_t kAhead = 8;
      const KeyPlace ahead =
          a.Locate(task.sequence, std::min(key + kAhead, task.keys.end - 1));
      keys.Prefetch(keys.At(ahead, task.kv_head));
      const KeyPlace place = a.Locate(task.sequence, key);
      const int64_t i = key - block.begin;
      const View1D staged = RoomIn<Dot>(keys_ + i * words_, a.head_size);
      keys.StageLine(keys.At(place, task.kv_head), staged);
      if (!values_are_keys) {
        values.Prefetch(values.At(ahead, task.kv_head));
        values.StageLine(values.At(place, task.kv_head),
                         ViewOf(values_ + i * room_));
      } else if (!shares_lines_) {
        Convert(staged, ViewOf(values_ + i * room_), a.value_size);
      }
    }
  }

  void AddBlock(const AttentionTask& task, const Part& part, KeyRange block) {
    const KeyRange visible =
        attention_.Visible(task.sequence, task.Query(part.first),
                           task.Query(part.first + part.rows - 1) + 1);
    const KeyRange keys{std::max(block.begin, visible.begin),
                        std::min(block.end, visible.end)};
    const int64_t count = keys.end - keys.begin;
    if (count <= 0) return;
    const Biases biases =
        FindBiases(attention_, task, part.first, part.rows, keys, scores_);
    if (biases == Biases::kAllHidden) return;
    if (biases != Biases::kNone)
      Transpose(WordsAt(scores_, kBlockKeys), part.rows, count, biases_,
                part.width);
    if (!std::exchange(is_staged_, true)) StageBlock(task, block);

    const int64_t skipped = keys.begin - block.begin;
    MultiplyPanel<Dot>(WordsAt(keys_ + skipped * words_, words_), count,
                       {part.queries, words_, part.width}, Sums::kSet, scores_);
    Score(attention_, task, biases == Biases::kNone ? nullptr : biases_,
          count * part.width, scores_);
    Weigh(part, count);
    const Sum* const values =
        (shares_lines_ ? keys_ : values_) + skipped * value_stride_;
    if (biases == Biases::kSomeHidden && !AreFinite(values, count))
      return AddShownValues(part, values, count);
    MultiplyPanel<ValueDot>(WordsAt(values, 1, value_stride_),
                            attention_.value_size, {scores_, count, part.width},
                            Sums::kAdd, part.sums);
  }

  // Turns the scores into weights, and moves the rows' states to their
  // baseline.
  HWY_NOINLINE void Weigh(const Part& part, int64_t count) const {
    const Tag<Sum> tag;
    const int64_t width = part.width, end = count * width;
    Sum *const scores = scores_, *const sums = part.sums;
    for (int64_t lane = 0; lane < width; lane += kLanes<Sum>) {
      const V before = hn::Load(tag, maxima_ + part.first + lane);
      V maximum = before;
      for (int64_t i = lane; i < end; i += width)
        maximum = Maximum(maximum, hn::Load(tag, scores + i));
      hn::Store(maximum, tag, maxima_ + part.first + lane);
      const V baseline = Baseline(maximum);
      V total = hn::Zero(tag);
      for (int64_t i = lane; i < end; i += width) {
        const V weight = Weight(hn::Load(tag, scores + i), baseline);
        hn::Store(weight, tag, scores + i);
        total += weight;
      }
      const V shrink = Weight(before, baseline);
      Sum* const totals = totals_ + part.first + lane;
      hn::Store(MulAdd(shrink, hn::Load(tag, totals), total), tag, totals);
      if (hn::AllTrue(tag, maximum == before)) continue;
      for (int64_t i = lane, last = height_ * width; i < last; i += width)
        hn::Store(shrink * hn::Load(tag, sums + i), tag, sums + i);
    }
  }

  bool AreFinite(const Sum* values, int64_t count) const {
    const Tag<Sum> tag;
    auto finite = hn::SetMask(tag, true);
    for (int64_t key = 0; key < count; ++key) {
      ForEachVector<kLanes<Sum>>(
          attention_.value_size, [&](int64_t i, int64_t lanes) HWY_ATTR {
            const V value = Load(values + key * value_stride_ + i, lanes);
            finite = hn::And(finite, hn::IsFinite(value));
          });
    }
    return hn::AllTrue(tag, finite);
  }

  // Sums as MultiplyPanel does, but leaves out the hidden values, since a
  // weight of zero would not stop a NaN.
  void AddShownValues(const Part& part, const Sum* values,
                      int64_t count) const {
    const Tag<Sum> tag;
    for (int64_t element = 0; element < attention_.value_size; ++element) {
      for (int64_t lane = 0; lane < part.width; lane += kLanes<Sum>) {
        V sum = hn::Zero(tag);
        for (int64_t key = 0; key < count; ++key) {
          const int64_t i = key * part.width + lane;
          const V value = hn::IfThenZeroElse(
              hn::Load(tag, biases_ + i) == Splat<V>(kHidden<Sum>),
              hn::Set(tag, values[key * value_stride_ + element]));
          sum = MulAdd(value, hn::Load(tag, scores_ + i), sum);
        }
        Sum* const sums = part.sums + element * part.width + lane;
        hn::Store(sum + hn::Load(tag, sums), tag, sums);
      }
    }
  }

  void Finish(const AttentionTask& task, const Part& part,
              const Results<Sum>& results) const {
    Transpose(WordsAt(part.sums, part.width), attention_.value_size, part.rows,
              values_, room_);
    for (int64_t i = 0; i < part.rows; ++i) {
      const int64_t row = part.first + i;
      results.Put(task, row, {maxima_[row], totals_[row], values_ + i * room_});
    }
  }

  const Attention& attention_;
  bool shares_lines_;  // The staged keys serve as the values.
  int64_t words_;      // In a query or a key.
  int64_t room_;       // For a value.
  int64_t value_stride_;
  int64_t height_;  // Of a part's sums.
  Sum* queries_;
  Sum* sums_;
  Sum* maxima_;
  Sum* totals_;
  // These two also serve to transpose a part, at its start and at its end.
  Sum* keys_;
  Sum* values_;
  Sum* scores_;
  Sum* biases_;
  bool is_staged_ = false;
};

INFINI_OPS_END_KERNEL
