// The SIMT attention mainloop. A block takes a tile through its keys, 32 at a
// time, with an online softmax. Queries, keys and values pass through shared
// memory in chunks of columns, so a head may have any size.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_BLOCK_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_BLOCK_CUH_

#include <cmath>
#include <cstdint>

#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/gpu/simt_stage.cuh"
#include "ops/kernels/attention/gpu/tile.cuh"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/lanes.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu {

// A pass over the keys gives `kColumns` of the result. `V` is computed in.
template <class V, int kColumns>
class SimtBlock {
 public:
  // A team has some rows to itself. Each member scores one key for them, and
  // then sums every 32nd column of the values.
  static constexpr int kTeam = 32;
  static constexpr int kTeams = kSimtThreads / kTeam;
  static constexpr int kTeamRows = kWidestPass / kColumns;
  static constexpr int kRows = kTeamRows * kTeams;
  static constexpr int kChunk = 256 / sizeof(V);

  struct Shared {
    alignas(16) V queries[kRows][kChunk];
    alignas(16) V weights[kRows][kTeam];  // Negative for a hidden key.
    V keys[kTeam][kChunk + 1];            // Or values. The 1 spreads the banks.
    const char* query_rows[kRows];
    const char* key_rows[kTeam];
    const char* value_rows[kTeam];
    int64_t query[kRows];
    int64_t head[kRows];
    bool is_absent[kTeam];
  };

  INFINI_OPS_INLINE SimtBlock(const Attention& attention,
                              const BasicTile<int64_t>& tile, Shared& shared)
      : attention_(attention), tile_(tile), shared_(shared) {}

  INFINI_OPS_INLINE void Pass(int64_t group, int64_t first_column) {
    __syncthreads();
    if (threadIdx.x < kRows) FindRow(group, threadIdx.x);
#pragma unroll
    for (V& largest : largest_) largest = -INFINITY;
    // Steps start at fixed keys, so that no other row changes a row's sums.
    for (int64_t key = tile_.keys.begin / kTeam * kTeam; key < tile_.keys.end;
         key += kTeam) {
      __syncthreads();
      if (threadIdx.x < kTeam) FindKey(key + member_);
      __syncthreads();
      V products[kTeamRows] = {};
      MultiplyKeys(products);
#pragma unroll
      for (int r = 0; r < kTeamRows; ++r) Weigh(r, key + member_, products[r]);
      AddValues(first_column);
    }
    __syncthreads();
#pragma unroll
    for (int r = 0; r < kTeamRows; ++r) Store(r, first_column);
  }

 private:
  INFINI_OPS_INLINE void FindRow(int64_t group, int row) {
    const int64_t query = (tile_.first_row + row) / group;
    const int64_t head =
        tile_.kv_head * group + (tile_.first_row + row) % group;
    shared_.query[row] = query;
    shared_.head[row] = head;
    shared_.query_rows[row] =
        row < tile_.rows ? tile_.RowIn(attention_.q, query, head) : nullptr;
  }

  INFINI_OPS_INLINE void FindKey(int64_t key) {
    const bool is_own = tile_.keys.begin <= key && key < tile_.keys.end;
    const KeyPlace place =
        is_own ? attention_.Locate(tile_.sequence, key) : KeyPlace{-1, 0};
    const auto row_in = [&](const Strided& array) {
      return place.page < 0
                 ? nullptr
                 : array.At(place.page, place.position, tile_.kv_head);
    };
    shared_.is_absent[member_] =
        !is_own || (attention_.slots && place.page < 0);
    shared_.key_rows[member_] = row_in(attention_.k);
    shared_.value_rows[member_] = row_in(attention_.v);
  }

  // Keys or values.
  INFINI_OPS_INLINE void StageCache(const char* const (&rows)[kTeam],
                                    int64_t stride, int64_t first,
                                    int64_t size) const {
    StageChunk<kChunk>(
        rows, {attention_.kv_dtype, attention_.are_scaled_latents, stride},
        first, size, shared_.keys);
  }

  INFINI_OPS_INLINE void MultiplyKeys(V (&products)[kTeamRows]) {
    const int64_t size = attention_.head_size;
    for (int64_t first = 0; first < size; first += kChunk) {
      if (first > 0) __syncthreads();
      StageChunk<kChunk>(
          shared_.query_rows,
          {attention_.q_dtype, false, attention_.q.element_stride}, first, size,
          shared_.queries);
      StageCache(shared_.key_rows, attention_.k.element_stride, first, size);
      __syncthreads();
      if (first_row_ >= tile_.rows) continue;
      // Summed by itself, a chunk keeps its small terms beside a large sum.
      V sums[kTeamRows] = {};
#pragma unroll 8
      for (int i = 0; i < kChunk; ++i) {
#pragma unroll
        for (int r = 0; r < kTeamRows; ++r) {
          sums[r] = MulAdd(shared_.queries[first_row_ + r][i],
                           shared_.keys[member_][i], sums[r]);
        }
      }
#pragma unroll
      for (int r = 0; r < kTeamRows; ++r) products[r] += sums[r];
    }
  }

  INFINI_OPS_INLINE V BiasAt(const char* entry) const {
    if (attention_.mask_dtype == DataType::kBool) return *entry ? 0 : -INFINITY;
    return LoadAs<V, kFloats>(entry, attention_.mask_dtype);
  }

  // Turns a product into a score. Returns whether the row sees the key.
  INFINI_OPS_INLINE bool Score(int row, int64_t key, V& score) const {
    if (row >= tile_.rows || shared_.is_absent[member_]) return false;
    const int64_t query = shared_.query[row], head = shared_.head[row];
    const KeyRange visible = attention_.Visible(tile_.sequence, query);
    if (key < visible.begin || key >= visible.end) return false;
    score *= static_cast<V>(attention_.scale) * tile_.score_descale;
    if (const V softcap = attention_.softcap; softcap > 0)
      score = softcap * std::tanh(Divide(score, softcap));
    const KeyRange masked = attention_.Masked(tile_.sequence);
    if (attention_.mask && masked.begin <= key && key < masked.end) {
      const V bias = BiasAt(
          attention_.MaskAt(tile_.index, tile_.sequence, query, head, key));
      if (bias == -INFINITY) return false;
      score += bias;
    }
    if (attention_.slopes) {
      const V slope = *reinterpret_cast<const float*>(
          attention_.slopes.At(tile_.index, 0, head));
      const V distance = attention_.Diagonal(tile_.sequence, query) - key;
      score = MulAdd(-slope, Abs(distance), score);
    }
    return true;
  }

  INFINI_OPS_INLINE void Weigh(int r, int64_t key, V score) {
    const bool is_seen = Score(first_row_ + r, key, score);
    if (!is_seen) score = -INFINITY;
    const V largest = Maximum(largest_[r], AcrossLanes<kTeam>(score, Larger()));
    const V offset = OffsetFor(largest);
    const V weight = Exp(score - offset), shrink = Exp(largest_[r] - offset);
    shared_.weights[first_row_ + r][member_] = is_seen ? weight : -1;
    largest_[r] = largest;
    totals_[r] = MulAdd(totals_[r], shrink, weight);
#pragma unroll
    for (V& sum : sums_[r]) sum *= shrink;
  }

  INFINI_OPS_INLINE void AddValues(int64_t first_column) {
#pragma unroll
    for (int first = 0; first < kColumns; first += kChunk) {
      if (first_column + first >= attention_.value_size) break;
      __syncthreads();
      StageCache(shared_.value_rows, attention_.v.element_stride,
                 first_column + first, attention_.value_size);
      __syncthreads();
      if (first_row_ >= tile_.rows) continue;
      // One by one, small terms would vanish in a large sum.
      V step_sums[kTeamRows][kChunk / kTeam] = {};
#pragma unroll 4
      for (int key = 0; key < kTeam; ++key) {
#pragma unroll
        for (int r = 0; r < kTeamRows; ++r) {
          const V weight = shared_.weights[first_row_ + r][key];
#pragma unroll
          for (int i = 0; i < kChunk; i += kTeam) {
            const V value = shared_.keys[key][i + member_];
            V& sum = step_sums[r][i / kTeam];
            sum = weight < 0 ? sum : MulAdd(weight, value, sum);
          }
        }
      }
#pragma unroll
      for (int r = 0; r < kTeamRows; ++r) {
#pragma unroll
        for (int i = 0; i < kChunk; i += kTeam)
          sums_[r][(first + i) / kTeam] += step_sums[r][i / kTeam];
      }
    }
  }

  INFINI_OPS_INLINE void Store(int r, int64_t first_column) const {
    const int row = first_row_ + r;
    const V total = AcrossLanes<kTeam>(totals_[r], Plus());
    if (row >= tile_.rows) return;
    const int64_t query = shared_.query[row], head = shared_.head[row];
    const V factor = CloseRow<V>(attention_, tile_, row, query, head,
                                 {largest_[r], total}, member_ == 0);
    const View1D to = tile_.SumsOf(attention_, row, query, head);
#pragma unroll
    for (int i = 0; i < kColumns / kTeam; ++i) {
      const int64_t column = first_column + i * kTeam + member_;
      if (column >= attention_.value_size) break;
      StoreAs<kFloats>(sums_[r][i] * factor, to.From(column).data, to.dtype);
    }
  }

  const Attention& attention_;
  const BasicTile<int64_t>& tile_;
  Shared& shared_;
  const int member_ = threadIdx.x % kTeam;
  const int first_row_ = threadIdx.x / kTeam * kTeamRows;
  V largest_[kTeamRows];
  V totals_[kTeamRows] = {};  // Of this member's weights.
  V sums_[kTeamRows][kColumns / kTeam] = {};
};

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_SIMT_BLOCK_CUH_
