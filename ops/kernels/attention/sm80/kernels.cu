#include "ops/kernels/attention/sm80/kernels.h"

#include <cstdint>

#include "ops/kernels/attention/sm80/problem.cuh"
#include "platforms/gpu/pack.cuh"

namespace infini::ops::gpu {
namespace {

bool HasFittingHeads(const Attention& a) {
  const auto is_in_packs = [](int64_t size, DataType dtype) {
    return size > 0 && size * SizeOf(dtype) % kPackBytes == 0;
  };
  return SizeOf(a.dtype) == 2 && a.value_size <= 512 &&
         a.head_size <= (a.values_are_keys() ? 576 : 512) &&
         (!a.are_scaled_latents || a.dtype == DataType::kBFloat16) &&
         is_in_packs(a.head_size, a.q_dtype) &&
         is_in_packs(a.head_size, a.kv_dtype) &&
         is_in_packs(a.value_size, a.kv_dtype);
}

// Batch invariance needs a row's steps to start at the same keys in any tile.
// They go by whole pages, and skip what a mask hides from the whole tile.
bool HasFixedSteps(const Attention& a) {
  return !a.mask && !(a.page_table && a.key_begins && !a.keys_start_at_zero);
}

bool HasFittingMask(const Attention& a) {
  const bool is_additive =
      a.mask_dtype == a.kv_dtype ||
      (a.mask_dtype == DataType::kFloat32 && a.kv_dtype == a.dtype);
  return !a.mask ||
         ((a.mask_dtype == DataType::kBool || is_additive) &&
          (a.mask_width <= 1 || a.mask.element_stride == SizeOf(a.mask_dtype)));
}

}  // namespace

bool LayerSuitsTensorCores(const Attention& attention) {
  return attention.compute_type() == DataType::kFloat32 &&
         HasFittingHeads(attention) &&
         vendor::PropertiesOf(attention.device).has_mma;
}

bool SupportsAmperePrefill(const Attention& attention) {
  return LayerSuitsTensorCores(attention) && HasFittingLayout(attention) &&
         HasFittingMask(attention) && HasFittingCounts(attention) &&
         (!is_batch_invariant() || HasFixedSteps(attention));
}

bool SupportsHopperPrefill(const Attention& attention) {
  return SupportsAmperePrefill(attention) &&
         vendor::PropertiesOf(attention.device).has_wgmma;
}

}  // namespace infini::ops::gpu
