// A task of a few rows. Keys and values are read once, where they lie, and the
// vectors of scores run along the keys.

// No include guard: attend.cc reads this once per instruction set.
#include <algorithm>
#include <array>
#include <cstdint>

#include "ops/kernels/attention/cpu/biases-inl.h"
#include "ops/kernels/attention/cpu/results-inl.h"
#include "ops/kernels/attention/cpu/staging-inl.h"
#include "platforms/cpu/skinny_gemm-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class Dot>
class Decode {
  using T = typename Dot::T;
  using Sum = typename Dot::Sum;
  using V = typename Dot::V;

 public:
  Decode(const Attention& attention, Arena& arena)
      : attention_(attention),
        keys_(CacheLines::Keys(attention)),
        values_(CacheLines::Values(attention)),
        keeps_keys_(attention.values_are_keys() &&
                    !keys_.AreArraysOf(Dot::kInMemory)),
        room_(RoundUp(attention.value_size, kLanes<Sum>)),
        queries_(arena.Take<T>(kSkinnyRows * attention.head_size)),
        staged_(
            arena.Take<T>((keeps_keys_ ? kBlockKeys : kLines) *
                          std::max(attention.head_size, attention.value_size))),
        scores_(arena.Take<Sum>(kSkinnyRows * kBlockKeys)),
        biases_(arena.Take<Sum>(kSkinnyRows * kBlockKeys)),
        sums_(arena.Take<Sum>(kSkinnyRows * room_)),
        block_sums_(arena.Take<Sum>(kSkinnyRows * room_)) {}

  void Run(const AttentionTask& task, const Results<Sum>& results) {
    std::fill_n(sums_, task.rows * room_, 0);
    for (int64_t row = 0; row < task.rows; ++row) {
      states_[row] = {kHidden<Sum>, 0, sums_ + row * room_};
      StageQuery(attention_, task, row,
                 ArrayAt(queries_ + row * attention_.head_size));
    }
    // Each pass asks the cache for what the next one reads.
    Block blocks[2];
    Locate(task, task.keys.begin, blocks[0]);
    for (int i = 0; blocks[i].count > 0; i ^= 1) {
      Locate(task, blocks[i].begin + kBlockKeys, blocks[i ^ 1]);
      AddBlock(task, blocks[i], blocks[i ^ 1]);
    }
    for (int64_t row = 0; row < task.rows; ++row)
      results.Put(task, row, states_[row]);
  }

 private:
  using Group = std::array<char*, kLines>;  // Of CacheLines.
  using Groups = Group[kBlockKeys / kLines];

  struct Block {
    int64_t begin;
    int64_t count;
    Groups keys, values;  // The last group is filled up with its last line.
  };

  void Locate(const AttentionTask& task, int64_t begin, Block& block) const {
    block.begin = begin;
    block.count = std::min(kBlockKeys, task.keys.end - begin);
    for (int64_t i = 0; i < RoundUp(block.count, kLines); ++i) {
      const KeyPlace place = attention_.Locate(
          task.sequence, begin + std::min(i, block.count - 1));
      block.keys[i / kLines][i % kLines] = keys_.At(place, task.kv_head);
      block.values[i / kLines][i % kLines] = values_.At(place, task.kv_head);
    }
  }

  static View1D ArrayAt(T* data) {
    return {reinterpret_cast<char*>(data), sizeof(T), Dot::kInMemory};
  }

  // Returns the group as arrays: where they lie, or staged at `room`.
  static HWY_INLINE LineGroup<T> AsArrays(const CacheLines& lines,
                                          const Group& group, T* room) {
    const bool is_direct = lines.AreArraysOf(Dot::kInMemory);
    LineGroup<T> arrays;
    for (int i = 0; i < kLines; ++i, room += lines.size()) {
      arrays[i] = is_direct && group[i] ? reinterpret_cast<T*>(group[i]) : room;
      if (arrays[i] == room) lines.StageLine(group[i], ArrayAt(room));
    }
    return arrays;
  }

  // Returns what a pass over `current` is to prefetch for `next`. Lines that
  // get staged have another length, and are asked for here.
  static HWY_INLINE LineGroup<T> Ahead(const CacheLines& lines,
                                       const Group& next,
                                       LineGroup<T> current) {
    const bool is_direct = lines.AreArraysOf(Dot::kInMemory);
    for (int i = 0; i < kLines; ++i) {
      if (!is_direct) lines.Prefetch(next[i]);
      if (is_direct && next[i]) current[i] = reinterpret_cast<T*>(next[i]);
    }
    return current;
  }

  void AddBlock(const AttentionTask& task, const Block& block,
                const Block& next) {
    const TileBiases<Sum, kBlockKeys> tile(
        attention_, task, 0, task.rows,
        {block.begin, block.begin + block.count});
    const int64_t count = tile.key_count();
    const Biases biases = tile.WriteRows(biases_);
    if (biases == Biases::kAllHidden) return;
    const int64_t size = attention_.head_size;
    for (int64_t i = 0; i < count; i += kLines) {
      const LineGroup<T> keys =
          AsArrays(keys_, block.keys[i / kLines],
                   staged_ + (keeps_keys_ ? i * size : 0));
      DotLines<Dot>(
          {queries_, size * int64_t{sizeof(T)}}, task.rows, keys,
          keeps_keys_ ? keys : Ahead(values_, block.values[i / kLines], keys),
          size, {scores_ + i, kBlockKeys * sizeof(Sum)});
    }
    for (int64_t row = 0; row < task.rows; ++row) {
      Sum* const scores = scores_ + row * kBlockKeys;
      Score(attention_, task,
            biases == Biases::kNone ? nullptr : biases_ + row * kBlockKeys,
            count, scores);
      Weigh(scores, count, states_[row]);
    }
    // One by one, small terms would vanish in a large sum.
    std::fill_n(block_sums_, task.rows * room_, 0);
    for (int64_t i = 0; i < count; i += kLines) {
      const LineGroup<T> values =
          keeps_keys_ ? KeptKeys(i)
                      : AsArrays(values_, block.values[i / kLines], staged_);
      AddValues(
          task.rows, i, std::min<int64_t>(kLines, count - i), values,
          i < next.count ? Ahead(keys_, next.keys[i / kLines], values) : values,
          biases == Biases::kSomeHidden);
    }
    const Tag<Sum> tag;
    for (int64_t i = 0; i < task.rows * room_; i += kLanes<Sum>)
      hn::Store(hn::Load(tag, sums_ + i) + hn::Load(tag, block_sums_ + i), tag,
                sums_ + i);
  }

  LineGroup<T> KeptKeys(int64_t first) const {
    LineGroup<T> arrays;
    for (int i = 0; i < kLines; ++i)
      arrays[i] = staged_ + (first + i) * keys_.size();
    return arrays;
  }

  // Turns a row's scores into weights, and moves its state to their baseline.
  void Weigh(Sum* scores, int64_t count, RowState<Sum>& state) const {
    const Tag<Sum> tag;
    std::fill(scores + count, scores + RoundUp(count, kLanes<Sum>),
              kHidden<Sum>);
    V maximum = Splat<V>(state.maximum);
    for (int64_t i = 0; i < count; i += kLanes<Sum>)
      maximum = Maximum(maximum, hn::Load(tag, scores + i));
    maximum = Larger::OfLanes(maximum);
    V total = hn::Zero(tag);
    for (int64_t i = 0; i < count; i += kLanes<Sum>) {
      const V weight = Weight(hn::Load(tag, scores + i), Baseline(maximum));
      hn::Store(weight, tag, scores + i);
      total += weight;
    }
    const V shrink = Weight(Splat<V>(state.maximum), Baseline(maximum));
    for (int64_t i = 0; i < room_; i += kLanes<Sum>)
      hn::Store(shrink * hn::Load(tag, state.values + i), tag,
                state.values + i);
    state.total = state.total * hn::GetLane(shrink) + hn::ReduceSum(tag, total);
    state.maximum = hn::GetLane(maximum);
  }

  HWY_INLINE void AddValues(int64_t rows, int64_t first, int64_t count,
                            const LineGroup<T>& lines, const LineGroup<T>& next,
                            bool may_hide) const {
    const int64_t size = attention_.value_size;
    const Rows<const Sum> weights{scores_ + first, kBlockKeys * sizeof(Sum)};
    const Rows<Sum> sums{block_sums_, room_ * int64_t{sizeof(Sum)}};
    if (!may_hide)
      return AddLines(weights, rows, lines, count, next, size, sums);
    // A hidden value may be NaN, so a weight of zero would not do.
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < count; ++i) {
        if (biases_[row * kBlockKeys + first + i] == kHidden<Sum>) continue;
        AddTile<1, 1>(weights.From(row, i), &lines[i], &next[i], size,
                      sums.From(row));
      }
    }
  }

  const Attention& attention_;
  CacheLines keys_;
  CacheLines values_;
  bool keeps_keys_;  // A block of them is staged, and serves as the values.
  int64_t room_;     // For a row of sums.
  T* queries_;
  T* staged_;
  Sum* scores_;
  Sum* biases_;
  Sum* sums_;
  Sum* block_sums_;
  RowState<Sum> states_[kSkinnyRows];
};

INFINI_OPS_END_KERNEL
