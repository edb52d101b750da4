// The mainloop of fixed-split decode. A block's warps divide a step's keys for
// the first GEMM, and the values' columns for the second. So no sum is split.
// In between, each computes the whole softmax.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLIT_MAINLOOP_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLIT_MAINLOOP_CUH_

#include <cstddef>
#include <cstdint>

#include "ops/kernels/attention/sm80/simple_decode.cuh"
#include "ops/kernels/attention/sm80/softmax.cuh"
#include "ops/kernels/attention/sm90/shared.cuh"

namespace infini::ops::gpu {

// A tile has only the upper 8 of an MMA's rows.
template <class Heads>
class FixedSplitMainloop {
 public:
  static constexpr int kThreads = 4 * vendor::kWarpWidth;
  static constexpr int kKeys = HopperShared<Heads>::kKeys;
  static constexpr int kSplitKeys = kSplitSteps * kKeys;
  using Rows = SharedRows<kKeys, Heads::kHead>;

  struct Shared {
    // Of each N tile, for every other step.
    float2 scores[2][kKeys / 8][vendor::kWarpWidth];
    PartialRows<Heads::kHead> partial;
    // Values and keys in turn. Values are used later, and so have one more.
    Rows slots[5];
  };

  // Copies are a `lead` of one or two steps ahead.
  static constexpr size_t SharedBytes(int lead) {
    return sizeof(Shared) - 2 * (2 - lead) * sizeof(Rows);
  }

  INFINI_OPS_INLINE FixedSplitMainloop(const Problem& problem, const Task& task,
                                       Shared& shared, int lead)
      : problem_(problem),
        task_(task),
        shared_(shared),
        lead_(lead),
        warp_(vendor::WarpIndex()) {}

  // `key` begins the block's first step.
  INFINI_OPS_INLINE void Start(int key) {
    key_ = copied_key_ = key;
    lookup_ = LookUp();
    LoadQueries();
#pragma unroll 1
    for (int step = 0; step < lead_; ++step) Copy(step);
  }

  // Takes the block's next split, and writes its `partial` rows.
  INFINI_OPS_INLINE void RunSplit() {
    OnlineSoftmax<T> softmax;
    softmax.Begin(problem_, task_, /*first_row=*/0);
    Fragment<kColumns> sums = {};
#pragma unroll 1
    do {
      lead_ == 1 ? vendor::AwaitCopies<0>() : vendor::AwaitCopies<1>();
      __syncwarp();
      if (HasKeys()) ShareScores();
      __syncthreads();
      Copy(step_ + lead_);
      Fragment<kKeys> scores = SharedScores();
      softmax.Weigh(
          problem_, task_, /*first_row=*/0, key_, scores,
          [&](const float (&factors)[2]) { sums.Scale(factors); }, [] {});
      AddValues(scores, sums);
      ++step_, key_ = After(key_);
    } while (key_ % kSplitKeys != 0 && key_ < task_.keys.end);
    StorePartial(softmax.Totals(0), sums);
  }

 private:
  using T = typename Heads::T;
  static constexpr int kHead = Heads::kHead;
  // Of a warp. With short steps, the last has no keys.
  static constexpr int kOwnKeys = 32, kColumns = kHead / 4;

  INFINI_OPS_INLINE bool HasKeys() const { return warp_ * kOwnKeys < kKeys; }

  // The block's next step.
  static INFINI_OPS_INLINE int After(unsigned key) {
    key += kKeys;
    return key % kSplitKeys ? key : key + (gridDim.y - 1) * kSplitKeys;
  }

  INFINI_OPS_INLINE Rows& KeysOf(unsigned step) const {
    return shared_.slots[2 * (lead_ == 1 ? 0 : step % 2) + 1];
  }

  INFINI_OPS_INLINE Rows& ValuesOf(unsigned step) const {
    return shared_.slots[2 * (lead_ == 1 ? step % 2 : step % 3)];
  }

  INFINI_OPS_INLINE Lookup LookUp() const {
    return problem_.LookUp(task_, copied_key_ + threadIdx.x);
  }

  INFINI_OPS_INLINE void Copy(unsigned step) {
    if (HasKeys() && copied_key_ < task_.keys.end) {
      const Place place = problem_.PlaceOf(task_, lookup_);
      copied_key_ = After(copied_key_);
      lookup_ = LookUp();
      const auto gather = [&](Rows& to, const Strided& from) {
        to.template Gather<kOwnKeys>(
            warp_ * kOwnKeys, KeyIn(from, task_, place), kHead,
            /*first_lane=*/0, vendor::CachePolicy::Of(/*is_read_once=*/true));
      };
      gather(KeysOf(step), problem_.k);
      gather(ValuesOf(step), problem_.v);
    }
    vendor::CommitCopies();
  }

  // Rows past the tile's last repeat it.
  INFINI_OPS_INLINE void LoadQueries() {
    const auto [query, head] =
        problem_.RowOf(task_, min(Lane() / 4, task_.rows - 1));
    const auto* const words =
        reinterpret_cast<const uint32_t*>(task_.RowIn(problem_.q, query, head));
#pragma unroll
    for (int i = 0; i < kHead / 8; ++i) queries_[i] = words[4 * i + Lane() % 4];
  }

  INFINI_OPS_INLINE void ShareScores() const {
    Fragment<kOwnKeys> own = {};
#pragma unroll
    for (int column = 0; column < kHead; column += 16) {
      const uint32_t q[] = {queries_[column / 8], 0, queries_[column / 8 + 1],
                            0};
#pragma unroll
      for (int key = 0; key < kOwnKeys; key += 16) {
        uint32_t k[4];
        KeysOf(step_).Load(k, warp_ * kOwnKeys + key, column);
        vendor::Mma<T>(own.From(key), q, k[0], k[2]);
        vendor::Mma<T>(own.From(key + 8), q, k[1], k[3]);
      }
    }
#pragma unroll
    for (int i = 0; i < kOwnKeys / 8; ++i) {
      shared_.scores[step_ % 2][warp_ * kOwnKeys / 8 + i][Lane()] = {
          own.values[4 * i], own.values[4 * i + 1]};
    }
  }

  INFINI_OPS_INLINE Fragment<kKeys> SharedScores() const {
    Fragment<kKeys> scores = {};
#pragma unroll
    for (int i = 0; i < kKeys / 8; ++i) {
      const auto [x, y] = shared_.scores[step_ % 2][i][Lane()];
      scores.values[4 * i] = x, scores.values[4 * i + 1] = y;
    }
    return scores;
  }

  INFINI_OPS_INLINE void AddValues(const Fragment<kKeys>& weights,
                                   Fragment<kColumns>& sums) const {
    uint32_t rounded[kKeys / 16][4];
    weights.template Round<T>(rounded);
#pragma unroll
    for (int key = 0; key < kKeys; key += 16) {
      const uint32_t p[] = {rounded[key / 16][0], 0, rounded[key / 16][2], 0};
#pragma unroll
      for (int column = 0; column < kColumns; column += 16) {
        uint32_t v[4];
        ValuesOf(step_).template Load</*kTransposed=*/true>(
            v, key, warp_ * kColumns + column);
        vendor::Mma<T>(sums.From(column), p, v[0], v[1]);
        vendor::Mma<T>(sums.From(column + 8), p, v[2], v[3]);
      }
    }
  }

  INFINI_OPS_INLINE void StorePartial(RowTotals<float> totals,
                                      const Fragment<kColumns>& sums) const {
    constexpr float kFactor = OnlineSoftmax<T>::kInverseTop;
    float* const row = shared_.partial[sums.RowOf(0)];
    const int first = warp_ * kColumns + sums.FirstColumn();
    if (first == 0) PartialRow::Totals(row) = totals;
#pragma unroll
    for (int i = 0; i < sums.kCount; i += 4) {
      *reinterpret_cast<float2*>(row + PartialRow::kSums + first +
                                 sums.ColumnOf(i)) = {
          sums.values[i] * kFactor, sums.values[i + 1] * kFactor};
    }
  }

  const Problem& problem_;
  const Task& task_;
  Shared& shared_;
  const int lead_, warp_;
  unsigned step_ = 0;
  int key_, copied_key_;  // The first of this step, and of the next to copy.
  Lookup lookup_;         // Of the thread's key in that one.
  uint32_t queries_[kHead / 8];
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM90_FIXED_SPLIT_MAINLOOP_CUH_
