// A task of a few rows. Keys and values are read once, where they lie, and the
// vectors of scores run along the keys.

// No include guard: attend.cc reads this once per instruction set.
#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/cpu/results-inl.h"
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
        room_(RoundUp(attention.value_size, kLanes<Sum>)),
        queries_(arena.Take<T>(kSkinnyRows * attention.head_size)),
        staged_(arena.Take<T>(
            kLines * std::max(attention.head_size, attention.value_size))),
        scores_(arena.Take<Sum>(kSkinnyRows * kBlockKeys)),
        biases_(arena.Take<Sum>(kSkinnyRows * kBlockKeys)),
        sums_(arena.Take<Sum>(kSkinnyRows * room_)),
        block_sums_(arena.Take<Sum>(kSkinnyRows * room_)) {}

  void Run(const AttentionTask& task, const Results<Sum>& results) {
    std::fill_n(sums_, task.rows * room_, 0);
    for (int64_t row = 0; row < task.rows; ++row) {
      states_[row] = {kHidden<Sum>, 0, sums_ + row * room_};
      Stage(task.At(attention_.q, row), attention_.q, attention_.head_size,
            queries_ + row * attention_.head_size);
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
  using Groups = LineGroup<T>[kBlockKeys / kLines];

  struct Block {
    int64_t begin;
    int64_t count;
    Groups keys, values;  // The last group is filled up with its last line.
  };

  void Locate(const AttentionTask& task, int64_t begin, Block& block) const {
    block.begin = begin;
    block.count = std::min(kBlockKeys, task.keys.end - begin);
    for (int64_t i = 0; i < RoundUp(block.count, kLines); ++i) {
      const auto [page, position] = attention_.Locate(
          task.sequence, begin + std::min(i, block.count - 1));
      block.keys[i / kLines][i % kLines] =
          reinterpret_cast<T*>(attention_.k.At(page, position, task.kv_head));
      block.values[i / kLines][i % kLines] =
          reinterpret_cast<T*>(attention_.v.At(page, position, task.kv_head));
    }
  }

  void Stage(const void* line, const Strided& tensor, int64_t length,
             T* to) const {
    Convert({static_cast<char*>(const_cast<void*>(line)), tensor.element_stride,
             attention_.dtype},
            {reinterpret_cast<char*>(to), sizeof(T), Dot::kInMemory}, length);
  }

  HWY_INLINE LineGroup<T> Contiguous(LineGroup<T> lines, const Strided& tensor,
                                     int64_t length) const {
    const bool is_direct = tensor.element_stride == sizeof(T) &&
                           attention_.dtype == Dot::kInMemory;
    for (int i = 0; !is_direct && i < kLines; ++i) {
      Stage(lines[i], tensor, length, staged_ + i * length);
      lines[i] = staged_ + i * length;
    }
    return lines;
  }

  void AddBlock(const AttentionTask& task, const Block& block,
                const Block& next) {
    const Biases biases =
        FindBiases(attention_, task, 0, task.rows,
                   {block.begin, block.begin + block.count}, biases_);
    if (biases == Biases::kAllHidden) return;
    const int64_t size = attention_.head_size;
    for (int64_t i = 0; i < block.count; i += kLines) {
      DotLines<Dot>({queries_, size * int64_t{sizeof(T)}}, task.rows,
                    Contiguous(block.keys[i / kLines], attention_.k, size),
                    block.values[i / kLines], size,
                    {scores_ + i, kBlockKeys * sizeof(Sum)});
    }
    for (int64_t row = 0; row < task.rows; ++row) {
      Sum* const scores = scores_ + row * kBlockKeys;
      Score(attention_,
            biases == Biases::kNone ? nullptr : biases_ + row * kBlockKeys,
            block.count, scores);
      Weigh(scores, block.count, states_[row]);
    }
    // One by one, small terms would vanish in a large sum.
    std::fill_n(block_sums_, task.rows * room_, 0);
    for (int64_t i = 0; i < block.count; i += kLines) {
      AddValues(
          task.rows, i, std::min<int64_t>(kLines, block.count - i),
          block.values[i / kLines],
          i < next.count ? next.keys[i / kLines] : block.values[i / kLines],
          biases == Biases::kSomeHidden);
    }
    const Tag<Sum> tag;
    for (int64_t i = 0; i < task.rows * room_; i += kLanes<Sum>)
      hn::Store(hn::Load(tag, sums_ + i) + hn::Load(tag, block_sums_ + i), tag,
                sums_ + i);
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
                            LineGroup<T> lines, const LineGroup<T>& next,
                            bool may_hide) const {
    const int64_t size = attention_.value_size;
    const Rows<const Sum> weights{scores_ + first, kBlockKeys * sizeof(Sum)};
    const Rows<Sum> sums{block_sums_, room_ * int64_t{sizeof(Sum)}};
    lines = Contiguous(lines, attention_.v, size);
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
  int64_t room_;  // For a row of sums.
  T* queries_;
  T* staged_;
  Sum* scores_;
  Sum* biases_;
  Sum* sums_;
  Sum* block_sums_;
  RowState<Sum> states_[kSkinnyRows];
};

INFINI_OPS_END_KERNEL
