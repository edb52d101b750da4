// A block of keys and values, copied to where a prefill's GEMMs read them.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGED_BLOCK_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGED_BLOCK_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGED_BLOCK_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGED_BLOCK_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/cpu/staging-inl.h"
#include "platforms/cpu/pack-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Lines of a dot's words, each filled up to whole vectors with zeros.
template <class Dot>
class WordLines {
  using Sum = typename Dot::Sum;

 public:
  WordLines(int64_t count, int64_t length, Arena& arena)
      : length_(length),
        // An odd number of vectors, so that a column spreads over the cache.
        stride_((depth() / kLanes<Sum> | 1) * kLanes<Sum>),
        data_(arena.Take<Sum>(count * stride_)) {}

  int64_t depth() const { return RoundUp(WordsIn<Dot>(length_), kLanes<Sum>); }
  int64_t stride() const { return stride_; }

  Sum* operator[](int64_t line) const { return data_ + line * stride_; }

  Words From(int64_t line) const {
    return {reinterpret_cast<char*>((*this)[line]),
            stride_ * int64_t{sizeof(Sum)}, sizeof(Sum)};
  }

  View1D ElementsOf(int64_t line) const {
    return {reinterpret_cast<char*>((*this)[line]), SizeOf(Dot::kInWord),
            Dot::kInWord};
  }

  // Returns the line's elements, with zeros after them.
  HWY_INLINE View1D Prepare(int64_t line) const {
    if (length_ % (Dot::kPerWord * kLanes<Sum>))
      hn::Store(hn::Zero(Tag<Sum>()), Tag<Sum>(),
                (*this)[line] + depth() - kLanes<Sum>);
    return ElementsOf(line);
  }

 private:
  int64_t length_;
  int64_t stride_;  // In words.
  Sum* data_;
};

template <class KeyDot, class ValueDot>
class StagedBlock {
 public:
  StagedBlock(const Attention& attention, int64_t count, Arena& arena)
      : attention_(attention),
        values_are_keys_(attention.values_are_keys()),
        keys_(count, attention.head_size, arena),
        values_(LinesForValues(count, arena)) {}

  const WordLines<KeyDot>& keys() const { return keys_; }
  // What follows a value's elements is not defined.
  const WordLines<ValueDot>& values() const { return values_; }

  HWY_NOINLINE void Stage(const AttentionTask& task, KeyRange block) const {
    const Attention& a = attention_;
    const auto keys = CacheLines::Keys(a), values = CacheLines::Values(a);
    for (int64_t key = block.begin; key < block.end; ++key) {
      constexpr int64_t kAhead = 8;
      const KeyPlace ahead =
          a.Locate(task.sequence, std::min(key + kAhead, task.keys.end - 1));
      const KeyPlace place = a.Locate(task.sequence, key);
      const int64_t i = key - block.begin;
      keys.Prefetch(keys.At(ahead, task.kv_head));
      keys.StageLine(keys.At(place, task.kv_head), keys_.Prepare(i));
      if (!values_are_keys_) {
        values.Prefetch(values.At(ahead, task.kv_head));
        values.StageLine(values.At(place, task.kv_head), values_.ElementsOf(i));
      } else if (!kWordsAreAlike) {
        Convert(keys_.ElementsOf(i), values_.ElementsOf(i), a.value_size);
      }
    }
  }

 private:
  static constexpr bool kWordsAreAlike = std::is_same_v<KeyDot, ValueDot>;

  WordLines<ValueDot> LinesForValues(int64_t count, Arena& arena) const {
    if constexpr (kWordsAreAlike) {
      if (values_are_keys_) return keys_;
    }
    return {count, attention_.value_size, arena};
  }

  const Attention& attention_;
  bool values_are_keys_;
  WordLines<KeyDot> keys_;
  WordLines<ValueDot> values_;
};

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_STAGED_BLOCK_INL_H_
