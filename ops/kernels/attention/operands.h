// The tensors of the operators that follow flash-attn and FlashMLA, as parts of
// a problem. Heads and their elements are the last two dimensions of `q`, `k`,
// `v` and `out`. The checks pass an optional tensor that is left out.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_OPERANDS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_OPERANDS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops {

// The first among those of `q`, the cache and `out` that is not float8, or else
// bfloat16.
DataType OutputType(const Tensor& q, DataType kv_dtype, const Tensor& out);

// Checks that `cache` is of float8, or else of the output's `dtype`.
Status CheckCacheType(std::string_view name, const Tensor& cache,
                      DataType dtype);

Status CheckBlockTable(const Tensor& block_table, const Tensor& cache);

// These two read values on the CPU.
Status CheckDescale(std::string_view name, const Tensor& descale);
Status CheckPages(const Attention& attention, const Sequence& sequence,
                  KeyRange keys);

// States the sizes, dtypes and places of the four.
Attention AttentionOf(int64_t batch, const Tensor& q, const Tensor& k,
                      const Tensor& v, const Tensor& out);

// Reads the rows of the cache as the pages of `block_table`, if it is given.
void SetPages(const Tensor& block_table, Attention& attention);

// `sinks` is [heads].
void SetSinks(const Tensor& sinks, Attention& attention);

// `mask` broadcasts to [batch, query_capacity, width].
void SetNewTokenMask(const Tensor& mask, Attention& attention);

// For a tensor that broadcasts to [batch, heads], as descales and slopes do.
inline Strided PerHead(const Tensor& tensor) {
  return Strided::Of(tensor, {-2, Strided::kNone, -1, Strided::kNone});
}

// For a log-sum-exp of [batch, heads, queries], or a packed [heads, queries].
inline Strided LseOf(const Tensor& lse) {
  return Strided::Of(lse, {-3, -1, -2, Strided::kNone});
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_OPERANDS_H_
