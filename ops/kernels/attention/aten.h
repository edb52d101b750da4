// Implementation 8 of the operators that follow flash-attn and FlashMLA.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_

#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Where some keys lie in a cache, which may be paged.
class Places {
 public:
  // `rows` is [batch, 1] and `positions` is [batch, n], both in range.
  Places(const Attention& attention, const Tensor& page_table,
         const Value& rows, const Value& positions);

  // `slots` is [batch, n] of int64, and counts through all the pages.
  Places(const Attention& attention, const Value& slots);

  // [batch, n]: whether each page or slot is in range.
  const Value& exists() const { return exists_; }

  // Returns [batch, n, heads, size], with zeros for a place out of range.
  Value Read(const Value& cache) const;

  // Skips such a place, and the sequences that are not wanted.
  Status Write(const Tensor& cache, int64_t count, const Value& is_wanted,
               const Value& tokens) const;

 private:
  DataType dtype_;
  Value pages_, offsets_, exists_;
};

// A batch of sequences that have equal room.
struct Batch {
  // Takes the slopes, sinks and descales of a `flash_attn` operator.
  template <class Args>
  static Batch WithOptionsOf(const Args& args) {
    Batch batch;
    batch.slopes = args.alibi_slopes;
    batch.sinks = args.s_aux;
    batch.q_descale = args.q_descale;
    batch.k_descale = args.k_descale;
    batch.v_descale = args.v_descale;
    return batch;
  }

  int64_t size = 0, queries = 0, keys = 0;
  Value q;             // [size, queries, heads, head_size]
  Value k, v;          // [size, keys, kv_heads, ...]
  Value begins, ends;  // [size, 1]: the keys that each sequence has.

  // Each of the rest may be left out.
  Value has_key;  // [size, keys], and false for a gap among those.
  Value sinks;    // [heads]
  Value slopes;   // Broadcasts to [size, heads],
  Value q_descale, k_descale, v_descale;  // to [size, kv_heads],
  Value new_token_mask;                   // and to [size, queries, width].
};

// Returns the output, laid out as `q`, and the log-sum-exp, [size, heads,
// queries]. It takes few queries at a time, to bound the scores' memory.
Value Attend(const Attention& attention, const Batch& batch);

// The same for queries that have no key. Both results broadcast to their
// shapes.
Value AttendToNothing(const Attention& attention, const Tensor& sinks,
                      const Value& q);

// Writes the results of either. `lse` may be left out.
Status WriteResults(const Tensor& out, const Tensor& lse, const Value& results);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_
