// The one problem that every attention operator is stated as, and each
// backend's table of kernels for it.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_ATTENTION_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_ATTENTION_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/arrays.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// std::clamp returns a reference, for which a GPU puts the numbers in memory.
INFINI_OPS_HOST_DEVICE int64_t Clamped(int64_t number, int64_t low,
                                       int64_t high) {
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
struct Sequence {
  int64_t first_query;
  int64_t queries;
  int64_t row;
  int64_t first_key;
  int64_t keys;
  bool is_valid;  // If its indexes are out of range, it has no keys.
};

// From `begin` up to, but not including, `end`.
struct KeyRange {
  int64_t begin;
  int64_t end;
};

// Where a key and its value are, along the first two dimensions of `k` and `v`.
struct KeyPlace {
  int64_t page;  // Negative if the page table names none. The key is then zero.
  int64_t position;
};

// For query i and key j of a sequence, with d = Diagonal(sequence, i):
//
//   score = scale * q[i] . k[j]
//   score = softcap * tanh(score / softcap)     if softcap > 0
//   score += mask[i, j] - slope * |d - j|       for those that are given
//   out[i] = softmax(score) . v,  lse[i] = log(sum(exp(score)))
//
// over the keys in Visible(sequence, i) that no bool mask hides. A query with
// none gets zeros, and an `lse` of -inf. So do the packed tokens that belong to
// no sequence. A key that no query of its sequence sees may hold anything, and
// so may its entry in the page table.
//
// `out` may be the very same view as `q`. It is trivially copyable, so that a
// GPU kernel can take it as a parameter.
struct Attention {
  static constexpr int64_t kOpen = int64_t{1} << 60;  // As a window's side.

  INFINI_OPS_HOST_DEVICE Sequence SequenceAt(int64_t index) const {
    Sequence sequence{0, query_capacity, index, 0, 0, true};
    if (query_starts) {
      const int64_t begin = query_starts(index), end = query_starts(index + 1);
      sequence.is_valid = 0 <= begin && begin <= end && end <= query_capacity;
      sequence.first_query = Clamped(begin, 0, query_capacity);
      sequence.queries = Clamped(end, sequence.first_query, query_capacity) -
                         sequence.first_query;
    }
    if (cache_rows) sequence.row = cache_rows(index);
    int64_t begin = key_begins ? key_begins(index) : 0;
    int64_t end = key_ends ? key_ends(index) : key_end;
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
  INFINI_OPS_HOST_DEVICE int64_t Diagonal(const Sequence& sequence,
                                          int64_t query) const {
    return from_top_left ? query : query + sequence.keys - sequence.queries;
  }

  // Neither end falls as `query` rises, and neighbours' ranges leave no gap.
  INFINI_OPS_HOST_DEVICE KeyRange Visible(const Sequence& sequence,
                                          int64_t query) const {
    const int64_t diagonal = Diagonal(sequence, query);
    return {Clamped(diagonal - window_left, 0, sequence.keys),
            Clamped(diagonal + window_right + 1, 0, sequence.keys)};
  }

  // The keys that some query from `begin` up to `end` sees.
  INFINI_OPS_HOST_DEVICE KeyRange Visible(const Sequence& sequence,
                                          int64_t begin, int64_t end) const {
    if (begin >= end) return {0, 0};
    return {Visible(sequence, begin).begin, Visible(sequence, end - 1).end};
  }

  INFINI_OPS_HOST_DEVICE KeyPlace Locate(const Sequence& sequence,
                                         int64_t key) const {
    const int64_t position = sequence.first_key + key;
    if (!page_table) return {sequence.row, position};
    const int64_t page = page_table(sequence.row, position / page_size);
    return {page < pages ? page : -1, position % page_size};
  }

  DataType compute_type() const {
    return AttentionComputeType(dtype, scale, softcap);
  }

  bool has_results() const {
    return heads > 0 && query_capacity > 0 && (value_size > 0 || lse);
  }
  // If not, there is nothing to do, however large the other sizes are.
  bool writes() const {
    return has_results() || (new_keys > 0 && kv_heads > 0 && head_size > 0);
  }

  DataType dtype;  // Of q, k, v and out.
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

  // [rows, key_capacity, kv_heads, size], or [pages, page_size, kv_heads, size]
  // with a page table. Packed ones have a first stride of 0.
  Strided k, v;
  int64_t rows;
  int64_t key_capacity;
  IndexArray page_table;  // [rows, key_capacity / page_size]
  int64_t pages;
  int64_t page_size;

  // [batch] each. Without them, sequence i has row i from 0 to `key_end`.
  IndexArray cache_rows, key_begins, key_ends;
  int64_t key_end;
  bool keys_start_at_zero;  // The begins and ends then only give lengths.
  int64_t new_keys;         // How many follow each end.

  double scale;
  double softcap;
  int64_t window_left = kOpen;
  int64_t window_right = kOpen;  // 0 is a causal mask.
  bool from_top_left;
  Strided slopes;       // float32 [batch, 1, heads, 1]. May be left out.
  Strided mask;         // [batch, queries, heads, keys]. May be left out.
  DataType mask_dtype;  // Bool, where true is visible, or a float.
};

// The tokens that a call adds to the cache before it attends.
struct NewTokens {
  Strided k, v;  // [batch, new_keys, kv_heads, head_size]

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
// `out`, for the attention kernel to read there. A GPU skips what has no place,
// and leaves a token as it is if its position has no angles.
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
