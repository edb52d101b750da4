// A prefill's two GEMMs, in vector registers.

// No include guard: attend.cc reads this once per instruction set.
#include <cstdint>

#include "ops/kernels/attention/cpu/scores-inl.h"
#include "ops/kernels/attention/cpu/staged_block-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class KeyDot>
class VectorGemms {
 public:
  using Dot = KeyDot;
  using Sum = typename Dot::Sum;
  using V = typename Dot::V;

  static constexpr int64_t kWidth = kPanelWidth<Sum>;
  static constexpr int64_t kKeys = kBlockKeys;
  static constexpr int64_t kKeyStep = 2;  // Weights are summed in pairs.
  static constexpr int64_t kElementStep = kTileRows;
  static constexpr int64_t kWeightWords = kKeys * kWidth;

  struct Scope {};

  VectorGemms(const Attention& attention, Arena& arena)
      : words_(WordsIn<Dot>(attention.head_size)),
        value_size_(attention.value_size),
        block_(attention, kKeys, arena) {}

  void Stage(const AttentionTask& task, KeyRange block) const {
    block_.Stage(task, block);
  }

  void MultiplyKeys(int64_t first, Sum* queries, Panel<Sum> scores) const {
    MultiplyPanel<Dot>(block_.keys().From(first), scores.depth,
                       {queries, words_, scores.width}, Sums::kSet,
                       scores.data);
  }

  bool AreSurelyFinite(int64_t first, int64_t count) const {
    const Tag<Sum> tag;
    auto finite = hn::SetMask(tag, true);
    for (int64_t key = first; key < first + count; ++key) {
      ForEachVector<kLanes<Sum>>(
          value_size_, [&](int64_t i, int64_t lanes) HWY_ATTR {
            const V value = Load(block_.values()[key] + i, lanes);
            finite = hn::And(finite, hn::IsFinite(value));
          });
    }
    return hn::AllTrue(tag, finite);
  }

  static HWY_INLINE void StoreWeights(V first, V second, Sum* weights,
                                      int64_t pair, int64_t width) {
    Sum* const to = weights + 2 * pair * width;
    hn::Store(first, Tag<Sum>(), to);
    hn::Store(second, Tag<Sum>(), to + width);
  }

  void AddValues(int64_t first, Panel<Sum> weights, const Sum* biases,
                 const Sum* shrinks, Sum* sums) const {
    const Tag<Sum> tag;
    for (int64_t lane = 0; lane < weights.width; lane += kLanes<Sum>) {
      const V shrink = hn::Load(tag, shrinks + lane);
      if (hn::AllTrue(tag, shrink == Splat<V>(1))) continue;
      for (int64_t i = lane, end = value_size_ * weights.width; i < end;
           i += weights.width)
        hn::Store(shrink * hn::Load(tag, sums + i), tag, sums + i);
    }
    if (biases && !AreSurelyFinite(first, weights.depth))
      return AddShownValues(first, weights, biases, sums);
    const Words values = block_.values().From(first);
    MultiplyPanel<ValueDot>({values.data, values.step, values.stride},
                            value_size_, weights, Sums::kAdd, sums);
  }

 private:
  // The weights keep all their bits, so the values are widened.
  using ValueDot = WideningDot<kDataTypeOf<Sum>>;

  // Sums as MultiplyPanel does, but leaves out the hidden values, since a
  // weight of zero would not stop a NaN.
  void AddShownValues(int64_t first, Panel<Sum> weights, const Sum* biases,
                      Sum* sums) const {
    const Tag<Sum> tag;
    for (int64_t element = 0; element < value_size_; ++element) {
      for (int64_t lane = 0; lane < weights.width; lane += kLanes<Sum>) {
        V sum = hn::Zero(tag);
        for (int64_t key = 0; key < weights.depth; ++key) {
          const int64_t i = key * weights.width + lane;
          const V value = hn::IfThenZeroElse(
              hn::Load(tag, biases + i) == Splat<V>(kHidden<Sum>),
              hn::Set(tag, block_.values()[first + key][element]));
          sum = MulAdd(value, hn::Load(tag, weights.data + i), sum);
        }
        Sum* const to = sums + element * weights.width + lane;
        hn::Store(sum + hn::Load(tag, to), tag, to);
      }
    }
  }

  int64_t words_;  // In a query or a key.
  int64_t value_size_;
  StagedBlock<Dot, ValueDot> block_;
};

INFINI_OPS_END_KERNEL
