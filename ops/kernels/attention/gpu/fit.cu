#include "ops/kernels/attention/gpu/fit.cuh"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/gpu/schedule.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

bool IsInPacks(const Strided& array, DataType dtype) {
  const int64_t offsets = reinterpret_cast<intptr_t>(array.data) |
                          array.outer_stride | array.position_stride |
                          array.head_stride;
  return array.element_stride == SizeOf(dtype) && offsets % kPackBytes == 0;
}

// Only the device knows a packed batch's lengths, and a wrong guess costs time.
// A batch with no more tokens than sequences may be one prompt and padding.
int64_t LikelyQueries(const Attention& a) {
  constexpr int64_t kShortPrompt = 256;
  if (!a.query_starts) return a.query_capacity;
  if (a.max_queries_hint > 0)
    return std::min(a.max_queries_hint, a.query_capacity);
  return a.query_capacity <= std::min(a.batch, kShortPrompt) ? 1
                                                             : a.query_capacity;
}

}  // namespace

bool HasFittingLayout(const Attention& a) {
  return IsInPacks(a.q, a.q_dtype) && IsInPacks(a.k, a.kv_dtype) &&
         IsInPacks(a.v, a.kv_dtype) && IsInPacks(a.out, a.dtype);
}

bool HasFittingCounts(const Attention& a) {
  const int64_t rows = a.query_capacity * (a.heads / a.kv_heads);
  const int64_t entries =
      a.slots ? a.pages * a.page_size : std::max(a.pages, a.rows);
  return a.batch > 0 &&
         std::max({rows, a.batch, a.heads, a.key_capacity, entries}) <=
             kMaxLength &&
         MostTiles(a, kMmaRows) <= 4 * int64_t{kMaxLength};
}

int64_t LikelyRows(const Attention& attention) {
  return LikelyQueries(attention) * (attention.heads / attention.kv_heads);
}

}  // namespace infini::ops::gpu
