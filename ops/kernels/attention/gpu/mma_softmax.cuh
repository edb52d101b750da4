// The MMA attention's online softmax, of a warp's 16 rows.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_SOFTMAX_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_SOFTMAX_CUH_

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ops/kernels/attention/gpu/fit.cuh"
#include "ops/kernels/attention/gpu/schedule.cuh"
#include "platforms/gpu/mma.cuh"

namespace infini::ops::gpu {

// Scores are multiplied by log2(e). A step has `kCount` times 16 keys.
template <class T, int kCount>
class MmaSoftmax {
 public:
  // It multiplies the weights that are rounded to `T`. Float16 would lose all
  // below 2^-25, and a long row may have enough of those to count.
  static constexpr float kBoost = std::is_same_v<T, vendor::Float16> ? 4096 : 1;

  using Scores = mma::Sums[kCount];
  using Factors = float[mma::kLaneRows];

  struct Row {
    int query, head;
  };

  INFINI_OPS_INLINE MmaSoftmax(const Attention& attention,
                               const Schedule& schedule, const Tile& tile,
                               int first_row)
      : attention_(attention),
        schedule_(schedule),
        tile_(tile),
        first_row_(first_row),
        scale_(static_cast<float>(attention.scale * kLog2E) *
               tile.score_descale) {
    const auto top = KeysOf(0), bottom = KeysOf(mma::kSide - 1);
    some_keys_ = {top.begin, first_row < tile.rows ? bottom.end : 0};
    common_keys_ = {bottom.begin, top.end};
#pragma unroll
    for (float& largest : largest_) largest = -INFINITY;
  }

  // Those past the tile's last repeat it.
  INFINI_OPS_INLINE Row RowAt(int row) const {
    uint32_t query = tile_.first_row + min(first_row_ + row, tile_.rows - 1);
    const int member = schedule_.by_group.Divide(query);
    return {static_cast<int>(query),
            tile_.kv_head * static_cast<int>(schedule_.group) + member};
  }

  INFINI_OPS_INLINE bool SeesAny(int first_key) const {
    return first_key < some_keys_.end && some_keys_.begin < first_key + kKeys;
  }

  // Turns the products with the `keys` from `first_key` on into weights. The
  // sums of the earlier weights then `shrink`.
  INFINI_OPS_INLINE void Weigh(int first_key, const char* const* keys,
                               Scores& scores, Factors& shrink) {
    ForEachScore(scores, [&](float& score, int, int) { score *= scale_; });
    if (attention_.softcap > 0 || attention_.slopes || attention_.slots ||
        first_key < common_keys_.begin || first_key + kKeys > common_keys_.end)
      RunHooks(first_key, keys, scores);
    Factors offsets;
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r) offsets[r] = largest_[r];
    ForEachScore(scores, [&](float score, int r, int) {
      offsets[r] = Maximum(offsets[r], score);
    });
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r) {
      const float largest = mma::AcrossRow(offsets[r], Larger());
      offsets[r] = OffsetFor(largest);
      shrink[r] = vendor::Exp2(largest_[r] - offsets[r]);
      largest_[r] = largest;
      totals_[r] *= shrink[r];
    }
    ForEachScore(scores, [&](float& score, int r, int) {
      score = vendor::Exp2(score - offsets[r]);
      totals_[r] += score;
      score *= kBoost;
    });
  }

  // Returns the last factor for the sums of one of the lane's rows. All lanes
  // call it, and those that `store` write the row's `lse`.
  INFINI_OPS_INLINE float Close(int r, bool stores) const {
    const RowTotals<float> totals = {
        largest_[r] * static_cast<float>(1 / kLog2E),
        mma::AcrossRow(totals_[r], Plus())};
    const int row = first_row_ + mma::OwnRow(r);
    const Row own = RowAt(mma::OwnRow(r));
    return 1 / kBoost *
           CloseRow(attention_, tile_, row, own.query, own.head, totals,
                    stores && row < tile_.rows && mma::Part() == 0);
  }

 private:
  static constexpr int kKeys = kCount * mma::kSide;

  INFINI_OPS_INLINE BasicKeyRange<int> KeysOf(int row) const {
    const auto keys = attention_.Visible(tile_.sequence, RowAt(row).query);
    return {max(keys.begin, tile_.keys.begin), min(keys.end, tile_.keys.end)};
  }

  // Calls `visit(score, r, key)`, with the key's place in the step.
  template <class Visit>
  static INFINI_OPS_INLINE void ForEachScore(Scores& scores, Visit visit) {
#pragma unroll
    for (int n = 0; n < kCount * mma::kLaneSize; ++n) {
      const int i = n % mma::kLaneSize, j = n / mma::kLaneSize;
      visit(scores[j][i], mma::WhichRow(i), j * mma::kSide + mma::ColumnOf(i));
    }
  }

  INFINI_OPS_INLINE void RunHooks(int first_key, const char* const* keys,
                                  Scores& scores) const {
    if (const float softcap = attention_.softcap * kLog2E; softcap > 0) {
      ForEachScore(scores, [&](float& score, int, int) {
        score = softcap * std::tanh(Divide(score, softcap));
      });
    }
    BasicKeyRange<int> visible[mma::kLaneRows];
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r)
      visible[r] = KeysOf(mma::OwnRow(r));
    if (attention_.slopes) AddAlibi(first_key, scores);
    if (attention_.slots) {
      ForEachScore(scores, [&](float& score, int, int key) {
        if (!keys[key]) score = -INFINITY;
      });
    }
    ForEachScore(scores, [&](float& score, int r, int key) {
      key += first_key;
      if (key < visible[r].begin || key >= visible[r].end) score = -INFINITY;
    });
  }

  INFINI_OPS_INLINE void AddAlibi(int first_key, Scores& scores) const {
    Factors slopes;
    int diagonals[mma::kLaneRows];
#pragma unroll
    for (int r = 0; r < mma::kLaneRows; ++r) {
      const Row own = RowAt(mma::OwnRow(r));
      slopes[r] = static_cast<float>(kLog2E) *
                  ReadAt<float>(attention_.slopes.At(tile_.index, 0, own.head));
      diagonals[r] = attention_.Diagonal(tile_.sequence, own.query) - first_key;
    }
    ForEachScore(scores, [&](float& score, int r, int key) {
      score = MulAdd(-slopes[r], Abs(static_cast<float>(diagonals[r] - key)),
                     score);
    });
  }

  const Attention& attention_;
  const Schedule& schedule_;
  const Tile& tile_;
  const int first_row_;
  const float scale_;
  BasicKeyRange<int> some_keys_, common_keys_;  // That any row sees, and all.
  Factors largest_;
  Factors totals_ = {};  // Of this lane's weights.
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_MMA_SOFTMAX_CUH_
