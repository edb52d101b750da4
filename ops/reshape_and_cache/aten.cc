#include "ops/kernels/kv_cache/aten.h"
#include "infini/ops/reshape_and_cache.h"

namespace infini::ops::aten {

Status Compose(const ReshapeAndCache::Args& args) {
  return WriteCaches(args, /*slot_dim=*/3);
}

}  // namespace infini::ops::aten
