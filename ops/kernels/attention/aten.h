// Implementation 8 of the two operators that follow flash-attn.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_

#include <cstdint>

#include "ops/kernels/attention/attention.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Where the keys at some positions lie in a cache, which may be paged.
class Places {
 public:
  // `rows` is [batch, 1] and `positions` is [batch, n], both in range.
  Places(const Attention& attention, const Tensor& page_table,
         const Value& rows, const Value& positions);

  // Returns [batch, n, heads, size], with zeros for a page out of range.
  Value Read(const Value& cache) const;

  // Skips such a page, and the sequences that are not wanted.
  Status Write(const Tensor& cache, int64_t count, const Value& is_wanted,
               const Value& tokens) const;

 private:
  Value pages_, offsets_, exists_;
};

// A batch of sequences that have equal room.
struct Batch {
  Value q;             // [size, queries, heads, head_size]
  Value k, v;          // [size, keys, kv_heads, ...]
  Value slopes;        // [size, heads], [heads] or none.
  Value begins, ends;  // [size, 1]: the keys that each sequence has.
  int64_t size, queries, keys;
};

// Returns the output, laid out as `q`, and the log-sum-exp, [size, heads,
// queries]. It takes few queries at a time, to bound the scores' memory.
Value Attend(const Attention& attention, const Batch& batch);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_ATEN_H_
