// A task of many rows. Every vector runs along the rows: the queries are packed
// once, the weights come out as a panel, and the softmax sums no lanes.

// No include guard: attend.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>
#include <utility>

#include "ops/kernels/attention/cpu/biases-inl.h"
#include "ops/kernels/attention/cpu/results-inl.h"
#include "ops/kernels/attention/cpu/staged_block-inl.h"

INFINI_OPS_BEGIN_KERNEL

// While its `Scope` lives, `Gemms` multiplies panels of up to `kWidth` rows:
// - Stage(task, block) reads up to `kKeys` keys and their values.
// - MultiplyKeys(first, queries, scores) takes those from `first` on, which is
//   a multiple of `kKeyStep`.
// - AreSurelyFinite(first, count) says that those values hold no NaN or
// infinity.
// - StoreWeights(first, second, weights, pair, width) keeps a vector of each of
//   two keys' weights in its own form, over the scores, in `kWeightWords`.
// - AddValues(first, weights, biases, shrinks, sums) multiplies each row's sums
//   by its shrink, and adds the weighted values. It gets biases if some key is
//   hidden. The sums have room for a multiple of `kElementStep` elements.
template <class Gemms>
class Prefill {
  using Dot = typename Gemms::Dot;
  using Sum = typename Dot::Sum;
  using V = typename Dot::V;

 public:
  Prefill(const Attention& attention, Arena& arena)
      : attention_(attention),
        gemms_(attention, arena),
        query_lines_(kLanes<Sum>, attention.head_size, arena),
        result_lines_(kLanes<Sum>, attention.value_size, arena),
        height_(RoundUp(attention.value_size, Gemms::kElementStep)),
        queries_(arena.Take<Sum>(kMostTaskRows * query_lines_.depth())),
        sums_(arena.Take<Sum>(kMostTaskRows * height_)),
        maxima_(arena.Take<Sum>(kMostTaskRows)),
        totals_(arena.Take<Sum>(kMostTaskRows)),
        scores_(arena.Take<Sum>(Gemms::kWeightWords)),
        biases_(arena.Take<Sum>(kKeys * kWidth)) {}

  void Run(const AttentionTask& task, const Results<Sum>& results) {
    [[maybe_unused]] const typename Gemms::Scope scope{};
    const auto [begin, end] = task.keys;
    const int64_t first_key = begin - (begin - task.origin) % kKeys;
    // A part starts with the first block and finishes with the last, while it
    // is in the cache. So there is a block even if there is no key.
    KeyRange block{first_key, first_key};
    do {
      block = {block.end, std::min(block.end + kKeys, end)};
      is_staged_ = false;
      for (int64_t first = 0; first < task.rows; first += kWidth) {
        const Part part = PartAt(task, first);
        if (block.begin == first_key) Start(task, part);
        AddBlock(task, part, block);
        if (block.end == end) Finish(task, part, results);
      }
    } while (block.end < end);
  }

 private:
  static constexpr int64_t kWidth = Gemms::kWidth;
  static constexpr int64_t kKeys = Gemms::kKeys;
  static_assert(FixedSplits::kKeys % kKeys == 0);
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
    return {first, rows, RoundUp(rows, kLanes<Sum>),
            queries_ + first * query_lines_.depth(), sums_ + first * height_};
  }

  static void Prefetch(const AttentionTask& task, const Strided& tensor,
                       int64_t row, int64_t size) {
    if (row < task.rows && tensor.element_stride <= kWord)
      PrefetchRun(task.At(tensor, row), size * tensor.element_stride);
  }

  void Start(const AttentionTask& task, const Part& part) const {
    for (int64_t lane = 0; lane < part.rows; lane += kLanes<Sum>) {
      const int64_t rows = std::min<int64_t>(kLanes<Sum>, part.rows - lane);
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t row = part.first + lane + i;
        Prefetch(task, attention_.q, row + kWidth, attention_.head_size);
        StageQuery(attention_, task, row, query_lines_.Prepare(i));
      }
      Transpose(query_lines_.From(0), rows, query_lines_.depth(),
                part.queries + lane, part.width);
    }
    std::fill_n(part.sums, height_ * part.width, 0);
    std::fill_n(maxima_ + part.first, part.width, kHidden<Sum>);
    std::fill_n(totals_ + part.first, part.width, 0);
  }

  void AddBlock(const AttentionTask& task, const Part& part, KeyRange block) {
    const KeyRange visible =
        attention_.Visible(task.sequence, task.Query(part.first),
                           task.Query(part.first + part.rows - 1) + 1);
    if (visible.begin >= block.end || visible.end <= block.begin) return;
    const int64_t first = std::max<int64_t>(visible.begin - block.begin, 0) /
                          Gemms::kKeyStep * Gemms::kKeyStep;
    const KeyRange keys{block.begin + first, std::min(block.end, visible.end)};
    const TileBiases<Sum, kKeys> tile(attention_, task, part.first, part.rows,
                                      keys);
    Panel<Sum> scores{scores_, tile.key_count(), part.width};
    const Biases biases = tile.WritePanel(biases_, part.width, scores_);
    if (biases == Biases::kAllHidden) return;
    if (!std::exchange(is_staged_, true)) gemms_.Stage(task, block);

    gemms_.MultiplyKeys(first, part.queries, scores);
    // A positive scale keeps the order, and so needs no pass of its own.
    const Sum scale = task.scale;
    const bool only_scales =
        biases == Biases::kNone && attention_.softcap == 0 && scale > 0;
    if (!only_scales) {
      Score(attention_, task, biases == Biases::kNone ? nullptr : biases_,
            scores.depth * part.width, scores_);
    }
    const Sum factor = only_scales ? scale : 1;
    HWY_ALIGN Sum shrinks[kWidth];
    RaiseMaxima(part, scores.depth, factor, shrinks);
    if (biases != Biases::kNone) {
      const int64_t weighty = WeightyKeys(part, scores.depth);
      if (gemms_.AreSurelyFinite(first + weighty, scores.depth - weighty))
        scores.depth = weighty;
      if (scores.depth == 0) return;
    }
    Weigh(part, scores.depth, factor, shrinks);
    gemms_.AddValues(first, scores,
                     biases == Biases::kSomeHidden ? biases_ : nullptr, shrinks,
                     part.sums);
  }

  // Keeps four maxima, so that no step waits for the one before.
  static HWY_INLINE V Largest(const Sum* scores, int64_t count, int64_t width) {
    const Tag<Sum> tag;
    V a = Splat<V>(kHidden<Sum>), b = a, c = a, d = a;
    for (; count >= 4; count -= 4, scores += 4 * width) {
      a = Maximum(a, hn::Load(tag, scores));
      b = Maximum(b, hn::Load(tag, scores + width));
      c = Maximum(c, hn::Load(tag, scores + 2 * width));
      d = Maximum(d, hn::Load(tag, scores + 3 * width));
    }
    for (; count > 0; --count, scores += width)
      a = Maximum(a, hn::Load(tag, scores));
    return Maximum(Maximum(a, b), Maximum(c, d));
  }

  // Takes the scores, times `scale`, into the rows' maxima. `shrinks` get what
  // moves their totals and sums to the new baseline.
  HWY_NOINLINE void RaiseMaxima(const Part& part, int64_t count, Sum scale,
                                Sum* shrinks) const {
    const Tag<Sum> tag;
    for (int64_t lane = 0; lane < part.width; lane += kLanes<Sum>) {
      const V before = hn::Load(tag, maxima_ + part.first + lane);
      const V maximum =
          Maximum(before, Largest(scores_ + lane, count, part.width) *
                              hn::Set(tag, scale));
      hn::Store(maximum, tag, maxima_ + part.first + lane);
      hn::Store(Weight(before, Baseline(maximum)), tag, shrinks + lane);
    }
  }

  // Returns `count`, less the last keys whose weights are zero in every row, as
  // under a mask that adds the lowest float.
  int64_t WeightyKeys(const Part& part, int64_t count) const {
    for (; count > 0; --count) {
      for (int64_t lane = 0; lane < part.width; lane += kLanes<Sum>) {
        const V x = Load(scores_ + (count - 1) * part.width + lane) -
                    Baseline(Load(maxima_ + part.first + lane));
        const auto is_row = hn::FirstN(Tag<Sum>(), part.rows - lane);
        if (!hn::AllFalse(Tag<Sum>(),
                          hn::AndNot(x < Splat<V>(kLeastExponent<V>), is_row)))
          return count;
      }
    }
    return 0;
  }

  // Turns the scores, times `scale`, into weights, and adds them to the totals.
  HWY_NOINLINE void Weigh(const Part& part, int64_t count, Sum scale,
                          const Sum* shrinks) const {
    const Tag<Sum> tag;
    const int64_t width = part.width, end = count * width;
    Sum* const scores = scores_;
    const V factor = hn::Set(tag, scale);
    for (int64_t lane = 0; lane < width; lane += kLanes<Sum>) {
      const V baseline = Baseline(hn::Load(tag, maxima_ + part.first + lane));
      V total = hn::Zero(tag);
      if (count % 2)
        hn::Store(Splat<V>(kHidden<Sum>), tag, scores + end + lane);
      const auto weight = [&](int64_t i) INFINI_OPS_INLINE_LAMBDA {
        return Weight(hn::Load(tag, scores + i) * factor, baseline);
      };
      // A pair is stored a step late, which halves a step's chain of latencies.
      V first = weight(lane), second = weight(lane + width);
      int64_t pair = 0;
      for (int64_t i = lane + 2 * width; i < end; ++pair, i += 2 * width) {
        const V third = weight(i), fourth = weight(i + width);
        Gemms::StoreWeights(first, second, scores + lane, pair, width);
        total += first + second;
        first = third;
        second = fourth;
      }
      Gemms::StoreWeights(first, second, scores + lane, pair, width);
      total += first + second;
      const V shrink = hn::Load(tag, shrinks + lane);
      Sum* const totals = totals_ + part.first + lane;
      hn::Store(MulAdd(shrink, hn::Load(tag, totals), total), tag, totals);
    }
  }

  void Finish(const AttentionTask& task, const Part& part,
              const Results<Sum>& results) const {
    for (int64_t lane = 0; lane < part.rows; lane += kLanes<Sum>) {
      const int64_t rows = std::min<int64_t>(kLanes<Sum>, part.rows - lane);
      Transpose({reinterpret_cast<char*>(part.sums + lane), part.width * kWord,
                 kWord},
                attention_.value_size, rows, result_lines_[0],
                result_lines_.stride());
      for (int64_t i = 0; i < rows; ++i) {
        const int64_t row = part.first + lane + i;
        Prefetch(task, attention_.out, row + kWidth, attention_.value_size);
        results.Put(task, row, {maxima_[row], totals_[row], result_lines_[i]});
      }
    }
  }

  const Attention& attention_;
  Gemms gemms_;
  // A vector's worth of rows, on their way to a panel and from one.
  WordLines<Dot> query_lines_;
  WordLines<WideningDot<kDataTypeOf<Sum>>> result_lines_;
  int64_t height_;  // Of a part's sums.
  Sum* queries_;
  Sum* sums_;
  Sum* maxima_;
  Sum* totals_;
  Sum* scores_;
  Sum* biases_;
  bool is_staged_ = false;
};

INFINI_OPS_END_KERNEL
