// The hooks between the first GEMM and the softmax, for the steps that need
// them. Scores are in units of log2.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SCORE_HOOKS_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SCORE_HOOKS_CUH_

#include <cmath>
#include <cstdint>

#include "ops/kernels/attention/sm80/fragment.cuh"
#include "ops/kernels/attention/sm80/problem.cuh"

namespace infini::ops::gpu {

// The scores of a warp's 16 rows from `first_row`, with the keys from
// `first_key`. Rows past the tile's last repeat that one.
template <int kKeys>
class ScoreHooks {
 public:
  INFINI_OPS_INLINE ScoreHooks(const Problem& problem, const Tile& tile,
                               int first_row, int first_key,
                               Fragment<kKeys>& scores)
      : problem_(problem),
        tile_(tile),
        first_row_(first_row),
        first_key_(first_key),
        scores_(scores) {}

  INFINI_OPS_INLINE void Softcap() const {
    const float cap = problem_.log2_softcap, inverse = Divide(1.0f, cap);
#pragma unroll
    for (float& score : scores_.values) score = cap * tanhf(score * inverse);
  }

  INFINI_OPS_INLINE void AddAlibi() const {
    float slopes[2], ahead[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto [query, head] = RowOf(half);
      slopes[half] = static_cast<float>(kLog2E) *
                     *reinterpret_cast<const float*>(
                         problem_.slopes.At(tile_.index, 0, head));
      ahead[half] = problem_.Diagonal(tile_.sequence, query) - OwnKey();
    }
#pragma unroll
    for (int i = 0; i < scores_.kCount; ++i) {
      const int half = scores_.HalfOf(i);
      scores_.values[i] =
          MulAdd(-slopes[half], Abs(ahead[half] - scores_.ColumnOf(i)),
                 scores_.values[i]);
    }
  }

  // An additive mask has float32 or `T`.
  template <class T>
  INFINI_OPS_INLINE void ApplyMask() const {
    const auto masked = problem_.Masked(tile_.sequence);
    const int begin = masked.begin - OwnKey();
    const int count = min(masked.end, tile_.keys.end) - masked.begin;
    const char* rows[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto [query, head] = RowOf(half);
      rows[half] = problem_.MaskAt(tile_.index, tile_.sequence, query, head,
                                   masked.begin);
    }
    // So many loads are in flight, which is all that the registers allow.
    constexpr int kAtOnce = kKeys % 32 == 0 ? 16 : 8;
#pragma unroll
    for (int first = 0; first < scores_.kCount; first += kAtOnce) {
      float biases[kAtOnce];
      const auto load = [&](auto neutral, auto as_bias) {
        using Entry = decltype(neutral);
        Entry entries[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          const auto* const row =
              reinterpret_cast<const Entry*>(rows[scores_.HalfOf(i)]) - begin;
          const int column = scores_.ColumnOf(first + i);
          entries[i] = static_cast<unsigned>(column - begin) < max(count, 0)
                           ? row[column]
                           : neutral;
        }
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) biases[i] = as_bias(entries[i]);
      };
      if (problem_.mask_dtype == DataType::kBool) {
        load(uint8_t{1},
             [](uint8_t is_shown) { return is_shown ? 0 : -INFINITY; });
      } else if (problem_.mask_dtype == DataType::kFloat32) {
        load(0.0f, [](float bias) { return InLog2Units(bias); });
      } else {
        load(CastTo<T>(0.0f),
             [](T bias) { return InLog2Units(CastTo<float>(bias)); });
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        float& score = scores_.values[first + i];
        score = biases[i] == -INFINITY ? biases[i] : score + biases[i];
      }
    }
  }

  INFINI_OPS_INLINE void HideKeysWithNoSlot() const {
    constexpr int kWidth = vendor::kWarpWidth;
    uint32_t missing[DivideUp(kKeys, kWidth)], any = 0;
#pragma unroll
    for (int i = 0; i < kKeys; i += kWidth) {
      const int key = first_key_ + i + Lane();
      const bool is_wanted = key < tile_.keys.end;
      any |= missing[i / kWidth] = vendor::Ballot(
          problem_.PlaceOf(tile_, problem_.LookUp(tile_, key, is_wanted)).page <
          0);
    }
    if (any == 0) return;
    HideIf([&](int, int column) {
      return missing[column / kWidth] >> scores_.FirstColumn() >>
                 column % kWidth &
             1;
    });
  }

  // The window and the causal mask: each row keeps a range of keys.
  INFINI_OPS_INLINE void HideBefore() const {
    const int begins[] = {KeysOf(0).begin - OwnKey(),
                          KeysOf(1).begin - OwnKey()};
    HideIf([&](int half, int column) { return column < begins[half]; });
  }

  INFINI_OPS_INLINE void HideAfter() const {
    const int ends[] = {KeysOf(0).end - OwnKey(), KeysOf(1).end - OwnKey()};
    HideIf([&](int half, int column) { return column >= ends[half]; });
  }

 private:
  INFINI_OPS_INLINE int OwnKey() const {
    return first_key_ + scores_.FirstColumn();
  }

  INFINI_OPS_INLINE Problem::Row RowOf(int half) const {
    return problem_.RowOf(
        tile_, min(first_row_ + scores_.RowOf(half), tile_.rows - 1));
  }

  INFINI_OPS_INLINE BasicKeyRange<int> KeysOf(int half) const {
    return problem_.KeysOf(tile_, first_row_ + scores_.RowOf(half));
  }

  // Columns count from OwnKey().
  template <class IsHidden>
  INFINI_OPS_INLINE void HideIf(IsHidden is_hidden) const {
#pragma unroll
    for (int i = 0; i < scores_.kCount; ++i)
      if (is_hidden(scores_.HalfOf(i), scores_.ColumnOf(i)))
        scores_.values[i] = -INFINITY;
  }

  // Past 2^100 only the order of the biases counts, and log2(e) times the
  // lowest float32 would overflow.
  static INFINI_OPS_INLINE float InLog2Units(float bias) {
    const float bounded = fminf(fmaxf(bias, -0x1p100f), 0x1p100f);
    return MulAdd(bounded, static_cast<float>(kLog2E - 1), bias);
  }

  const Problem& problem_;
  const Tile& tile_;
  const int first_row_;
  const int first_key_;
  Fragment<kKeys>& scores_;
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_SCORE_HOOKS_CUH_
