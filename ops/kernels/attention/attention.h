// The one problem that every attention operator is stated as, and each
// backend's table of kernels for it.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_ATTENTION_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_ATTENTION_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/arrays.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// std::clamp returns a reference, for which a GPU puts the numbers in memory.
template <class Int>
INFINI_OPS_HOST_DEVICE Int Clamped(Int number, std::common_type_t<Int> low,
                                   std::common_type_t<Int> high) {
  return number < low ? low : number > high ? high : number;
}

// The dtype that scores and sums are computed in. With a scale or a softcap far
// from any model's, those of ordinary inputs would leave float32's range.
inline DataType AttentionComputeType(DataType dtype, double scale,
                                     double softcap = 0) {
  const auto is_usual = [](double factor, double most) {
    return factor == 0 || (0x1p-32 <= factor && factor <= most);
  };
  const bool fits =
      is_usual(std::abs(scale), 0x1p12) && is_usual(softcap, 0x1p64);
  return fits && dtype != DataType::kFloat64 ? DataType::kFloat32
                                             : DataType::kFloat64;
}

// One member of the batch. Its tokens are `queries` positions of `q` and `out`,
// and `keys` positions of one row of the cache.
// Tensor-core kernels count them in 32 bits.
template <class Int>
struct BasicSequence {
  template <class To>
  INFINI_OPS_HOST_DEVICE BasicSequence<To> As() const {
    return {static_cast<To>(first_query), static_cast<To>(queries),
            static_cast<To>(row),         static_cast<To>(first_key),
            static_cast<To>(keys),        is_valid};
  }

  Int first_query;
  Int queries;
  Int row;
  Int first_key;
  Int keys;
  bool is_valid;  // If its indexes are out of range, it has no keys.
};

// From `begin` up to, but not including, `end`.
template <class Int>
struct BasicKeyRange {
  Int begin;
  Int end;
};

using Sequence = BasicSequence<int64_t>;
using KeyRange = BasicKeyRange<int64_t>;

// Where a key and its value are, along the first two dimensions of `k` and `v`.
struct KeyPlace {
  int64_t page;  // Negative if there is none. The key then reads as zero.
  int64_t position;
};

// For query i and key j of a sequence, with d = Diagonal(sequence, i):
//
//   score = scale * q_descale * k_descale * q[i] . k[j]
//   score = softcap * tanh(score / softcap)     if softcap > 0
//   score += mask[i, j] - slope * |d - j|
//   total = sum(exp(score)) + exp(sink)
//   out[i] = v_descale * exp(score) . v / total,  lse[i] = log(total)
//
// with the terms that are given, over the keys in Visible(sequence, i) that no
// bool mask hides and that have a slot. A query with none gets zeros, and its
// sink or else -inf as `lse`. The packed tokens that belong to no sequence get
// zeros and -inf. A key that no query of its sequence sees may hold anything,
// and so may its entry in the page table. But on tensor cores, new tokens are
// finite.
//
// `out` may be the very same view as `q`. It is trivially copyable, so that a
// GPU kernel can take it as a parameter.
struct Attention {
  static constexpr int64_t kOpen = int64_t{1} << 60;  // As a window's side.

  INFINI_OPS_HOST_DEVICE Sequence SequenceAt(int64_t index) const {
    const IndexArray::Loaded loaded[] = {
        query_starts.Load(index), query_starts.Load(index + 1),
        cache_rows.Load(index), key_begins.Load(index), key_ends.Load(index)};
    const int64_t first = query_starts.ValueOr(loaded[0], 0);
    const int64_t last = query_starts.ValueOr(loaded[1], query_capacity);
    Sequence sequence{};
    sequence.is_valid = 0 <= first && first <= last && last <= query_capacity;
    sequence.first_query = Clamped(first, 0, query_capacity);
    sequence.queries = Clamped(last, sequence.first_query, query_capacity) -
                       sequence.first_query;
    sequence.row = cache_rows.ValueOr(loaded[2], index);
    int64_t begin = key_begins.ValueOr(loaded[3], 0);
    int64_t end = key_ends.ValueOr(loaded[4], key_end);
    if (ends_are_lengths)
      end = Clamped(end, -1, kOpen) + Clamped(begin, 0, kOpen);
    sequence.is_valid &= 0 <= begin && begin <= end;
    if (sequence.is_valid && keys_start_at_zero) {
      end -= begin;
      begin = 0;
    }
    sequence.is_valid &= end <= key_capacity - new_keys && 0 <= sequence.row &&
                         sequence.row < rows;
    if (sequence.is_valid) {
      sequence.first_key = begin;
      sequence.keys = end + new_keys - begin;
    }
    return sequence;
  }

  // The key that `query` lines up with. It may lie outside the sequence.
  template <class Int>
  INFINI_OPS_HOST_DEVICE Int Diagonal(const BasicSequence<Int>& sequence,
                                      std::common_type_t<Int> query) const {
    return from_top_left ? query : query + sequence.keys - sequence.queries;
  }

  // Neither end falls as `query` rises, and neighbours' ranges leave no gap.
  // `Int` must hold the window's sides.
  template <class Int>
  INFINI_OPS_HOST_DEVICE BasicKeyRange<Int> Visible(
      const BasicSequence<Int>& sequence, std::common_type_t<Int> query) const {
    const Int diagonal = Diagonal(sequence, query);
    return {Clamped(diagonal - static_cast<Int>(window_left), 0, sequence.keys),
            Clamped(diagonal + static_cast<Int>(window_right) + 1, 0,
                    sequence.keys)};
  }

  // The keys that some query from `begin` up to `end` sees.
  template <class Int>
  INFINI_OPS_HOST_DEVICE BasicKeyRange<Int> Visible(
      const BasicSequence<Int>& sequence, std::common_type_t<Int> begin,
      std::common_type_t<Int> end) const {
    if (begin >= end) return {0, 0};
    return {Visible(sequence, begin).begin, Visible(sequence, end - 1).end};
  }

  INFINI_OPS_HOST_DEVICE KeyPlace Locate(const Sequence& sequence,
                                         int64_t key) const {
    const int64_t position = sequence.first_key + key;
    if (slots) {
      const int64_t slot = slots(sequence.row, position);
      if (slot < 0 || slot >= pages * page_size) return {-1, 0};
      return {slot / page_size, slot % page_size};
    }
    if (!page_table) return {sequence.row, position};
    const int64_t page = page_table(sequence.row, position / page_size);
    return {page < pages ? page : -1, position % page_size};
  }

  // The keys that the mask has columns for. It may begin before key 0.
  // `Int` must hold its width.
  template <class Int>
  INFINI_OPS_HOST_DEVICE BasicKeyRange<Int> Masked(
      const BasicSequence<Int>& sequence) const {
    const Int first = masks_new_tokens ? sequence.keys - sequence.queries : 0;
    return {first, first + static_cast<Int>(mask_width)};
  }

  // For a key in Masked(sequence), where `sequence` is member `index`.
  template <class Int>
  INFINI_OPS_HOST_DEVICE const char* MaskAt(int64_t index,
                                            const BasicSequence<Int>& sequence,
                                            int64_t query, int64_t head,
                                            int64_t key) const {
    return mask.At(index, sequence.first_query + query, head,
                   key - Masked(sequence).begin);
  }

  // As in MLA, a value is the start of its key.
  bool values_are_keys() const {
    return v.data == k.data && v.outer_stride == k.outer_stride &&
           v.position_stride == k.position_stride &&
           v.head_stride == k.head_stride &&
           v.element_stride == k.element_stride && value_size <= head_size;
  }

  DataType compute_type() const {
    return AttentionComputeType(dtype, scale, softcap);
  }

  bool has_results() const {
    return heads > 0 && query_capacity > 0 && (value_size > 0 || lse);
  }
  // If not, there is nothing to do, however large the other sizes are.
  bool writes() const {
    return has_results() ||
           (new_keys > 0 && kv_heads > 0 && head_size + value_size > 0);
  }

  DataType dtype;    // Of `out`.
  DataType q_dtype;  // These two are `dtype`, or a float8 type.
  DataType kv_dtype;
  int device;
  int64_t batch;
  int64_t heads;
  int64_t kv_heads;  // GQA: each serves `heads / kv_heads` neighbouring heads.
  int64_t head_size;
  int64_t value_size;

  // [batch, query_capacity, heads, size]. Packed ones have a first stride of 0.
  Strided q, out;
  Strided lse;  // The same, in float32 with one element. May be left out.
  int64_t query_capacity;
  IndexArray query_starts;  // [batch + 1], for packed queries.
  // The caller's word for the most in a packed sequence, or 0. It is not
  // trusted, and only helps to choose a kernel.
  int64_t max_queries_hint;

  // [rows, key_capacity, kv_heads, size], or [pages, page_size, kv_heads, size]
  // with a page table or slots. Packed ones have a first stride of 0.
  Strided k, v;
  bool are_scaled_latents;  // Both are then the same bytes (scaled_latent.h).
  int64_t rows;
  int64_t key_capacity;
  IndexArray page_table;  // [rows, key_capacity / page_size]
  // [rows, key_capacity], for sparse attention. Each key's place among all of
  // `pages * page_size`. One outside those hides its key.
  IndexArray slots;
  int64_t pages;
  int64_t page_size;

  // [batch] each. Without them, sequence i has row i from 0 to `key_end`.
  IndexArray cache_rows, key_begins, key_ends;
  int64_t key_end;
  bool keys_start_at_zero;  // The begins and ends then only give lengths.
  bool ends_are_lengths;    // Each counts from its begin.
  int64_t new_keys;         // How many follow each end.

  double scale;
  double softcap;
  int64_t window_left = kOpen;
  int64_t window_right = kOpen;  // 0 is a causal mask.
  bool from_top_left;

  // Each of the rest may be left out.
  Strided slopes;  // float32 [batch, 1, heads, 1]
  // float32 [batch, 1, kv_heads, 1]
  Strided q_descale, k_descale, v_descale;

  Strided sinks;         // [1, 1, heads, 1]. One of -inf is none.
  DataType sink_dtype;   // A half type or float32.
  bool lse_omits_sinks;  // As FlashMLA's does.

  Strided mask;         // [batch, query_capacity, heads, mask_width]
  DataType mask_dtype;  // Bool, where true is visible, or a float.
  int64_t mask_width;
  bool masks_new_tokens;  // Column 0 is then the first query's own key.
};

// The tokens that a call adds to the cache before it attends.
struct NewTokens {
  // [batch, new_keys, kv_heads, size], of the attention's `dtype`. The cache
  // gets them divided by their descales, and saturated if it is of float8.
  Strided k, v;

  // [1, positions, 1, pairs]. If they are left out, nothing is rotated.
  Strided cosines, sines;
  DataType angle_dtype;
  int64_t positions;
  int64_t pairs;
  bool interleaved;      // Neighbours pair, and not the two halves.
  bool queries_advance;  // Else all have the position of the first new key.
};

// AppendToCache writes the new keys and values, each key rotated by its
// position in the cache. With angles it also writes the rotated queries to
// `out`, which must be like `q`, for the attention kernel to read there. A GPU
// skips what has no place, and leaves a token as it is if its position has no
// angles.
namespace cpu {
Status AppendToCache(const Attention& attention, const NewTokens& tokens);
KernelTable<Attention> AttentionKernels();
}  // namespace cpu

namespace gpu {
Status AppendToCache(const Attention& attention, const NewTokens& tokens);
KernelTable<Attention> AttentionKernels();
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_ATTENTION_H_
