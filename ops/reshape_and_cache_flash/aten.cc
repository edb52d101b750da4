#include "ops/kernels/kv_cache/aten.h"
#include "infini/ops/reshape_and_cache_flash.h"

namespace infini::ops::aten {

Status Compose(const ReshapeAndCacheFlash::Args& args) {
  return WriteCaches(args, /*slot_dim=*/1);
}

}  // namespace infini::ops::aten
