#include "infini/ops/concat_and_cache_mla.h"
#include "ops/kernels/kv_cache/kv_cache.h"
#include "ops/kernels/kv_cache/scaled_latents.h"
#include "platforms/portable/views.h"

INFINI_OPS_BEGIN_KERNEL

// Plans to write `tokens` into as many columns of the cache.
inline CachePlan PlanFor(const Tensor& tokens,
                         const ConcatAndCacheMla::Args& args) {
  return CachePlan({tokens, WithSize(args.kv_cache, 2, tokens.size(1)),
                    args.scale, args.slot_mapping, args.kv_cache_dtype});
}

class ConcatAndCacheMlaKernel final : public Kernel<ConcatAndCacheMla> {
 public:
  explicit ConcatAndCacheMlaKernel(const Args& args)
      : latents_(PlanFor(args.kv_c, args)),
        ropes_(PlanFor(args.k_pe, args)),
        has_own_scales_(args.kv_cache_dtype == kScaledLatentName) {}

  Status Run(const Args& args) const override {
    if (args.kv_cache.numel() == 0) return {};
    if (has_own_scales_) {
      return WriteScaledLatents(ScaledLatentJob::Of(
          args.kv_c, args.k_pe, args.slot_mapping, args.kv_cache));
    }
    const View1D slot = View1D::Along(args.kv_cache);
    void *slots = args.slot_mapping.data(), *scale = args.scale.data();
    const CacheJob latents{latents_,
                           {args.kv_c.data(), slot.data, slots, scale}};
    const CacheJob ropes{
        ropes_,
        {args.k_pe.data(), slot.From(args.kv_c.size(1)).data, slots, scale}};
    return WriteCaches({latents, ropes});
  }

 private:
  CachePlan latents_;
  CachePlan ropes_;
  bool has_own_scales_;
};

INFINI_OPS_END_KERNEL
