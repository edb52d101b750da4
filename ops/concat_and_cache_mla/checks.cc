#include "infini/ops/runtime/checks.h"
#include "infini/ops/concat_and_cache_mla.h"
#include "ops/kernels/kv_cache/kv_cache.h"
#include "ops/kernels/kv_cache/scaled_latents.h"

namespace infini::ops {

StatusOr<ConcatAndCacheMla::Outputs> ConcatAndCacheMla::Check(
    const Args& args) {
  const Tensor &kv_c = args.kv_c, &k_pe = args.k_pe, &cache = args.kv_cache;
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("kv_cache_dtype", args.kv_cache_dtype,
                  {"auto", "float16", "bfloat16", "float32", "fp8", "fp8_e4m3",
                   "fp8_e5m2", kScaledLatentName}));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("kv_c", kv_c, 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("k_pe", k_pe, 2));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("kv_cache", cache, 3));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("k_pe", k_pe, {kv_c.size(0), k_pe.size(1)}));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("k_pe", k_pe, kv_c.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckTokensAndCache(
      "kv_c", "kv_cache",
      {kv_c, cache, args.scale, args.slot_mapping, args.kv_cache_dtype}));
  if (args.scale.defined() && args.scale.numel() != 1) {
    return InvalidArgument("`scale` must have one element, got shape ",
                           args.scale.shape());
  }

  int64_t width = kv_c.size(1) + k_pe.size(1);
  if (args.kv_cache_dtype == kScaledLatentName) {
    INFINI_OPS_RETURN_IF_ERROR(
        CheckShape("kv_c", kv_c, {kv_c.size(0), ScaledLatent::kLatentSize}));
    INFINI_OPS_RETURN_IF_ERROR(
        CheckShape("k_pe", k_pe, {kv_c.size(0), ScaledLatent::kRopeSize}));
    width = ScaledLatent::kBytes;
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("kv_cache", cache, {cache.size(0), cache.size(1), width}));
  return Outputs{};
}

Status ConcatAndCacheMla::CheckValues(const Args& args) {
  return CheckSlots(args.slot_mapping,
                    args.kv_cache.size(0) * args.kv_cache.size(1));
}

}  // namespace infini::ops
