// From dot products to the weights of a running softmax, whichever way the
// vectors run.

#if defined(INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#undef INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#else
#define INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ops/kernels/attention/cpu/factors.h"
#include "ops/kernels/attention/cpu/schedule.h"
#include "platforms/cpu/dot-inl.h"
#include "platforms/cpu/math-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Keys are taken in blocks of whole tiles and whole vectors, whose scores fit
// the L1 cache.
constexpr int64_t kBlockKeys = 96;

// As a bias, it hides its key, whatever that holds.
template <class Sum>
constexpr Sum kHidden = -std::numeric_limits<Sum>::infinity();

// What a block of keys needs beside its dot products.
enum class Biases { kNone, kFinite, kSomeHidden, kAllHidden };

// The keys of `block` that the mask has columns for.
inline KeyRange MaskedIn(const Attention& attention, const AttentionTask& task,
                         KeyRange block) {
  if (!attention.mask) return {0, 0};
  const auto [begin, end] = attention.Masked(task.sequence);
  return {std::max(begin, block.begin), std::min(end, block.end)};
}

// Returns whether some key of `block` has no slot. If so, each key has a bias.
template <class Sum>
bool FindSlotBiases(const Attention& attention, const AttentionTask& task,
                    KeyRange block, Sum* biases) {
  if (!attention.slots) return false;
  std::fill_n(biases, kBlockKeys, 0);
  bool hides = false;
  for (int64_t key = block.begin; key < block.end; ++key) {
    if (attention.Locate(task.sequence, key).page >= 0) continue;
    biases[key - block.begin] = kHidden<Sum>;
    hides = true;
  }
  return hides;
}

// Writes the biases of one row, in whole vectors. `of_slots` may be null.
template <class Sum>
void WriteBiases(const Attention& attention, const AttentionTask& task,
                 int64_t row, KeyRange block, const Sum* of_slots,
                 Sum* biases) {
  const Tag<Sum> tag;
  const int64_t query = task.Query(row), head = task.Head(row);
  const int64_t count = block.end - block.begin;
  const bool is_bool = attention.mask_dtype == DataType::kBool;
  const KeyRange masked = MaskedIn(attention, task, block);
  const int64_t columns = masked.end - masked.begin;
  if (columns > 0) {
    if (columns < count) std::fill_n(biases, count, is_bool ? 1 : 0);
    const char* const mask =
        attention.MaskAt(task.batch, task.sequence, query, head, masked.begin);
    Convert({const_cast<char*>(mask), attention.mask.element_stride,
             attention.mask_dtype},
            ViewOf(biases + masked.begin - block.begin), columns);
  }
  const float slope = FactorOr(attention.slopes, task.batch, head, 0);
  const auto in_block = [&](int64_t key) HWY_ATTR {
    return hn::Set(tag, key - block.begin);
  };
  const auto [begin, end] = attention.Visible(task.sequence, query);
  const auto diagonal = in_block(attention.Diagonal(task.sequence, query));
  const auto hidden = hn::Set(tag, kHidden<Sum>);
  for (int64_t i = 0; i < count; i += kLanes<Sum>) {
    const auto keys = hn::Iota(tag, i);
    auto bias = hn::Set(tag, -slope) * hn::Abs(diagonal - keys);
    if (columns > 0) {
      const auto mask = hn::Load(tag, biases + i);
      bias =
          is_bool ? Select(mask == hn::Zero(tag), hidden, bias) : bias + mask;
    }
    auto is_visible = hn::And(keys >= in_block(begin),
                              keys < in_block(std::min(end, block.end)));
    if (of_slots)
      is_visible = hn::And(is_visible, hn::Load(tag, of_slots + i) != hidden);
    hn::Store(Select(is_visible, bias, hidden), tag, biases + i);
  }
}

// Writes the biases of `rows` rows from `first` on, kBlockKeys apart, unless
// the block needs none.
template <class Sum>
Biases FindBiases(const Attention& attention, const AttentionTask& task,
                  int64_t first, int64_t rows, KeyRange block, Sum* biases) {
  const auto visible = [&](int64_t row) {
    return attention.Visible(task.sequence, task.Query(first + row));
  };
  HWY_ALIGN Sum of_slots[kBlockKeys];
  const bool lacks_slots = FindSlotBiases(attention, task, block, of_slots);
  const KeyRange masked = MaskedIn(attention, task, block);
  if (masked.begin >= masked.end && !attention.slopes && !lacks_slots &&
      visible(rows - 1).begin <= block.begin && block.end <= visible(0).end)
    return Biases::kNone;
  const Tag<Sum> tag;
  const int64_t count = block.end - block.begin;
  int64_t shown = 0;
  for (int64_t row = 0; row < rows; ++row, biases += kBlockKeys) {
    WriteBiases(attention, task, first + row, block,
                lacks_slots ? of_slots : nullptr, biases);
    for (int64_t i = 0; i < count; i += kLanes<Sum>) {
      shown += kLanes<Sum> - hn::CountTrue(tag, hn::Load(tag, biases + i) ==
                                                    hn::Set(tag, kHidden<Sum>));
    }
  }
  if (shown == rows * count) return Biases::kFinite;
  return shown == 0 ? Biases::kAllHidden : Biases::kSomeHidden;
}

// Turns `count` dot products into scores, in whole vectors.
template <class Sum>
HWY_NOINLINE void Score(const Attention& attention, const AttentionTask& task,
                        const Sum* biases, int64_t count, Sum* scores) {
  using V = Vector<Sum>;
  const Tag<Sum> tag;
  const bool is_capped = attention.softcap > 0;
  const V scale = Splat<V>(task.scale / (is_capped ? attention.softcap : 1));
  const V cap = Splat<V>(attention.softcap);
  for (int64_t i = 0; i < count; i += kLanes<Sum>) {
    V score = hn::Load(tag, scores + i) * scale;
    if (is_capped)
      score = Select(hn::IsNaN(score), score, cap * hn::Tanh(tag, score));
    if (biases) {
      const V bias = hn::Load(tag, biases + i);
      score = Select(bias == Splat<V>(kHidden<Sum>), bias, score + bias);
    }
    hn::Store(score, tag, scores + i);
  }
}

// What the scores are measured from: their maximum, once there is one.
template <class V>
HWY_INLINE V Baseline(V maximum) {
  return hn::IfThenZeroElse(maximum == Splat<V>(kHidden<double>), maximum);
}

// Returns exp(score - baseline), or 0 where that would be subnormal, which some
// processors multiply a hundred times slower.
template <class V>
HWY_INLINE V Weight(V score, V baseline) {
  const V x = score - baseline;
  const auto is_tiny = x < Splat<V>(kIsDouble<V> ? -708 : -87);
  return hn::IfThenZeroElse(is_tiny, FastExp(hn::IfThenZeroElse(is_tiny, x)));
}

INFINI_OPS_END_KERNEL

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_CPU_SCORES_INL_H_
