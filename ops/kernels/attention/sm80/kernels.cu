#include "ops/kernels/attention/sm80/kernels.h"

#include <algorithm>
#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

bool IsInPacks(const Strided& array, DataType dtype, int64_t size) {
  const int64_t offsets = reinterpret_cast<intptr_t>(array.data) |
                          array.outer_stride | array.position_stride |
                          array.head_stride | size * SizeOf(dtype);
  return array.element_stride == SizeOf(dtype) && offsets % kPackBytes == 0 &&
         size > 0;
}

bool HasFittingHeads(const Attention& a) {
  return SizeOf(a.dtype) == 2 && a.value_size <= 512 &&
         a.head_size <= (a.values_are_keys() ? 576 : 512) &&
         (!a.are_scaled_latents || a.dtype == DataType::kBFloat16) &&
         IsInPacks(a.q, a.q_dtype, a.head_size) &&
         IsInPacks(a.k, a.kv_dtype, a.head_size) &&
         IsInPacks(a.v, a.kv_dtype, a.value_size) &&
         IsInPacks(a.out, a.dtype, a.value_size);
}

bool HasFittingMask(const Attention& a) {
  const bool is_additive =
      a.mask_dtype == a.kv_dtype ||
      (a.mask_dtype == DataType::kFloat32 && a.kv_dtype == a.dtype);
  return !a.mask ||
         ((a.mask_dtype == DataType::kBool || is_additive) &&
          (a.mask_width <= 1 || a.mask.element_stride == SizeOf(a.mask_dtype)));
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

int64_t LikelyRows(const Attention& attention) {
  return LikelyQueries(attention) * (attention.heads / attention.kv_heads);
}

bool SupportsAmperePrefill(const Attention& attention) {
  return attention.compute_type() == DataType::kFloat32 &&
         HasFittingHeads(attention) && HasFittingMask(attention) &&
         HasFittingCounts(attention) &&
         vendor::PropertiesOf(attention.device).has_mma;
}

bool SupportsHopperPrefill(const Attention& attention) {
  return SupportsAmperePrefill(attention) &&
         vendor::PropertiesOf(attention.device).has_wgmma;
}

}  // namespace infini::ops::gpu
