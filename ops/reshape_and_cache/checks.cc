#include <cstdint>

#include "infini/ops/reshape_and_cache.h"
#include "infini/ops/runtime/checks.h"
#include "ops/kernels/kv_cache/kv_cache.h"

namespace infini::ops {

StatusOr<ReshapeAndCache::Outputs> ReshapeAndCache::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckKeysAndValues(args));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("key_cache", args.key_cache, 5));
  const int64_t blocks = args.key_cache.size(0), block = args.key_cache.size(3),
                x = args.key_cache.size(4);
  if (x == 0 || args.key.size(2) % x != 0) {
    return InvalidArgument(
        "the last dimension of `key_cache` must divide the head size, ",
        args.key.size(2), ", got ", x);
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("key_cache", args.key_cache,
                 {blocks, args.key.size(1), args.key.size(2) / x, block, x}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("value_cache", args.value_cache,
                 {blocks, args.value.size(1), args.value.size(2), block}));
  return Outputs{};
}

Status ReshapeAndCache::CheckValues(const Args& args) {
  return CheckSlots(args.slot_mapping,
                    args.key_cache.size(0) * args.key_cache.size(3));
}

}  // namespace infini::ops
