#include <optional>

#include "ops/fused_qk_norm_rope/cache_write.h"
#include "ops/kernels/kv_cache/aten.h"
#include "ops/kernels/norm/aten.h"
#include "ops/kernels/rope/aten.h"

namespace infini::ops::aten {
namespace {

std::optional<Rotation> RotationOf(const FusedQkNormRope::Args& args) {
  const Tensor& table = args.cos_sin_cache;
  if (!table.defined() || table.numel() == 0) return std::nullopt;
  return Rotation::Of(table, args.position_ids, args.mrope_section,
                      args.mrope_interleaved, args.qkv.dtype(), !args.is_neox);
}

}  // namespace

Status Compose(const FusedQkNormRope::Args& args) {
  if (args.qkv.numel() == 0) return {};
  const std::optional<Rotation> rotation = RotationOf(args);
  const auto update = [&](const Tensor& heads, const Tensor& weight) -> Status {
    if (heads.numel() == 0) return {};
    // The layout would change a sum's last bit, and with it a float8 key.
    Value x = Wide(heads)("contiguous");
    x = weight.defined() ? Normalized(x, heads.dtype(), weight, args.eps,
                                      args.zero_centered_weight)
                         : x("clone");
    if (rotation) {
      INFINI_OPS_RETURN_IF_ERROR(
          rotation->Apply(x("narrow", -1, 0, args.cos_sin_cache.size(1))));
    }
    return Write(heads, x);
  };
  const CacheWrite write(args);
  INFINI_OPS_RETURN_IF_ERROR(
      update(HeadsOf(args, 0, args.num_heads_q), args.q_weight));
  INFINI_OPS_RETURN_IF_ERROR(update(write.key, args.k_weight));
  if (!args.slot_mapping.defined()) return {};
  return WriteCaches(write, /*slot_dim=*/1);
}

}  // namespace infini::ops::aten
