#include "infini/ops/runtime/checks.h"
#include "infini/ops/reshape_and_cache_flash.h"
#include "ops/kernels/kv_cache/kv_cache.h"

namespace infini::ops {

StatusOr<ReshapeAndCacheFlash::Outputs> ReshapeAndCacheFlash::Check(
    const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckKeysAndValues(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("key_cache", args.key_cache, 4));
  const auto shape_for = [&](const Tensor& tokens) -> Tensor::Shape {
    return {args.key_cache.size(0), args.key_cache.size(1), tokens.size(1),
            tokens.size(2)};
  };
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("key_cache", args.key_cache, shape_for(args.key)));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("value_cache", args.value_cache, shape_for(args.value)));
  return Outputs{};
}

Status ReshapeAndCacheFlash::CheckValues(const Args& args) {
  return CheckSlots(args.slot_mapping,
                    args.key_cache.size(0) * args.key_cache.size(1));
}

}  // namespace infini::ops
