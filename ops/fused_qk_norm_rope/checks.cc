#include <cstdint>

#include "infini/ops/fused_qk_norm_rope.h"
#include "infini/ops/runtime/checks.h"
#include "ops/fused_qk_norm_rope/cache_write.h"
#include "ops/kernels/norm/checks.h"
#include "ops/kernels/rope/checks.h"
#include "ops/kernels/rope/table.h"

namespace infini::ops {
namespace {

Status CheckHeads(const FusedQkNormRope::Args& args) {
  constexpr int64_t kMost = 1 << 30;  // So that the width cannot overflow.
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("num_heads_q", args.num_heads_q, 1, kMost));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("num_heads_k", args.num_heads_k, 0, kMost));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckBetween("num_heads_v", args.num_heads_v, 0, kMost));
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween("head_dim", args.head_dim, 1, kMost));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("qkv", args.qkv, 2));
  const int64_t heads = args.num_heads_q + args.num_heads_k + args.num_heads_v;
  return CheckShape("qkv", args.qkv, {args.qkv.size(0), heads * args.head_dim});
}

Status CheckRotation(const FusedQkNormRope::Args& args) {
  const Tensor& table = args.cos_sin_cache;
  const Tensor& positions = args.position_ids;
  if (table.defined()) {
    if (!positions.defined())
      return InvalidArgument("`cos_sin_cache` needs `position_ids`");
    INFINI_OPS_RETURN_IF_ERROR(CheckCosSinCache(table, args.head_dim));
  }
  INFINI_OPS_RETURN_IF_ERROR(CheckMrope("position_ids", positions, table,
                                        args.mrope_section,
                                        args.mrope_interleaved));
  if (IsMrope(positions, args.mrope_section))
    return CheckShape("position_ids", positions,
                      {kMropeAxes, args.qkv.size(0)});
  return CheckShape("position_ids", positions, {args.qkv.size(0)});
}

Status CheckCaches(const FusedQkNormRope::Args& args) {
  const bool writes = args.slot_mapping.defined();
  if (args.key_cache.defined() != writes ||
      args.value_cache.defined() != writes) {
    return InvalidArgument(
        "`slot_mapping`, `key_cache` and `value_cache` must be given together");
  }
  if (!writes) {
    if (!args.k_scale.defined() && !args.v_scale.defined() &&
        args.kv_cache_dtype == "auto")
      return {};
    return InvalidArgument(
        "`k_scale`, `v_scale` and `kv_cache_dtype` need the caches");
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckSlotMapping(args.slot_mapping, "qkv", args.qkv));
  INFINI_OPS_RETURN_IF_ERROR(CheckKeysAndValues(CacheWrite(args)));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("key_cache", args.key_cache, 4));
  const auto shape_for = [&](int64_t heads) -> Tensor::Shape {
    return {args.key_cache.size(0), args.key_cache.size(1), heads,
            args.head_dim};
  };
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("key_cache", args.key_cache, shape_for(args.num_heads_k)));
  return CheckShape("value_cache", args.value_cache,
                    shape_for(args.num_heads_v));
}

}  // namespace

StatusOr<FusedQkNormRope::Outputs> FusedQkNormRope::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckHeads(args));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("q_weight", args.q_weight, {args.head_dim}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("k_weight", args.k_weight, {args.head_dim}));
  INFINI_OPS_RETURN_IF_ERROR(CheckEpsilon("eps", args.eps, args.qkv.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckRotation(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckCaches(args));
  return Outputs{};
}

Status FusedQkNormRope::CheckValues(const Args& args) {
  if (args.cos_sin_cache.defined()) {
    INFINI_OPS_RETURN_IF_ERROR(CheckIndexes("position_ids", args.position_ids,
                                            0, args.cos_sin_cache.size(0)));
  }
  if (!args.slot_mapping.defined()) return {};
  return CheckSlots(args.slot_mapping,
                    args.key_cache.size(0) * args.key_cache.size(1));
}

}  // namespace infini::ops
