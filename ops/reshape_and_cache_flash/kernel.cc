#include "infini/ops/reshape_and_cache_flash.h"
#include "ops/kernels/kv_cache/kv_cache.h"

INFINI_OPS_BEGIN_KERNEL

class ReshapeAndCacheFlashKernel final : public Kernel<ReshapeAndCacheFlash> {
 public:
  explicit ReshapeAndCacheFlashKernel(const Args& args)
      : keys_({args.key, args.key_cache, args.k_scale, args.slot_mapping,
               args.kv_cache_dtype}),
        values_({args.value, args.value_cache, args.v_scale, args.slot_mapping,
                 args.kv_cache_dtype}) {}

  Status Run(const Args& args) const override {
    return WriteCaches(CacheJobs(keys_, values_, args));
  }

 private:
  CachePlan keys_;
  CachePlan values_;
};

INFINI_OPS_END_KERNEL
