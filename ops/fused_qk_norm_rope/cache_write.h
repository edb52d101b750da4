#ifndef INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_CACHE_WRITE_H_
#define INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_CACHE_WRITE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "infini/ops/fused_qk_norm_rope.h"
#include "ops/kernels/kv_cache/kv_cache.h"
#include "platforms/portable/view1d.h"

namespace infini::ops {

// Returns `count` heads of `qkv` from the `first`, as [T, count, head_dim].
inline Tensor HeadsOf(const FusedQkNormRope::Args& args, int64_t first,
                      int64_t count) {
  const Tensor& qkv = args.qkv;
  const int64_t skipped = count > 0 && qkv.numel() > 0 ? first : 0;
  const int64_t head_stride = count > 1 ? args.head_dim * qkv.stride(1) : 0;
  return {View1D::Along(qkv).From(skipped * args.head_dim).data,
          {qkv.size(0), count, args.head_dim},
          qkv.dtype(),
          qkv.device(),
          {qkv.stride(0), head_stride, qkv.stride(1)}};
}

// A call's last step, as the arguments of reshape_and_cache_flash.
struct CacheWrite {
  explicit CacheWrite(const FusedQkNormRope::Args& args)
      : key(HeadsOf(args, args.num_heads_q, args.num_heads_k)),
        value(HeadsOf(args, args.num_heads_q + args.num_heads_k,
                      args.num_heads_v)),
        slot_mapping(args.slot_mapping),
        k_scale(args.k_scale),
        v_scale(args.v_scale),
        kv_cache_dtype(args.kv_cache_dtype),
        key_cache(args.key_cache),
        value_cache(args.value_cache) {}

  CacheOperands keys() const {
    return {key, key_cache, k_scale, slot_mapping, kv_cache_dtype};
  }
  CacheOperands values() const {
    return {value, value_cache, v_scale, slot_mapping, kv_cache_dtype};
  }

  Tensor key, value;
  const Tensor &slot_mapping, &k_scale, &v_scale;
  std::string_view kv_cache_dtype;
  const Tensor &key_cache, &value_cache;
};

struct CachePlans {
  // Returns none for a call that writes no cache.
  static std::optional<CachePlans> Of(const FusedQkNormRope::Args& args) {
    if (!args.slot_mapping.defined()) return std::nullopt;
    const CacheWrite write(args);
    return CachePlans{CachePlan(write.keys()), CachePlan(write.values())};
  }

  std::array<CacheJob, 2> Jobs(const FusedQkNormRope::Args& args) const {
    return CacheJobs(keys, values, CacheWrite(args));
  }

  CachePlan keys, values;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_FUSED_QK_NORM_ROPE_CACHE_WRITE_H_
