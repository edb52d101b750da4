#include "infini/ops/reshape_and_cache_flash.h"
#include "ops/common/kv_cache_aten.h"

namespace infini::ops::aten {

Status Compose(const ReshapeAndCacheFlash::Args& args) {
  return WriteCaches(args, /*slot_dim=*/1);
}

}  // namespace infini::ops::aten
