#include "infini/ops/reshape_and_cache.h"
#include "ops/kernels/kv_cache/kv_cache.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

class ReshapeAndCacheKernel final : public Kernel<ReshapeAndCache> {
 public:
  explicit ReshapeAndCacheKernel(const Args& args)
      : keys_({args.key, WithDimMoved(args.key_cache, 3, 1), args.k_scale,
               args.slot_mapping, args.kv_cache_dtype}),
        values_({args.value, WithDimMoved(args.value_cache, 3, 1), args.v_scale,
                 args.slot_mapping, args.kv_cache_dtype}) {}

  Status Run(const Args& args) const override {
    return WriteCaches(CacheJobs(keys_, values_, args));
  }

 private:
  CachePlan keys_;
  CachePlan values_;
};

INFINI_OPS_END_KERNEL
