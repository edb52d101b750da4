#include "ops/kernels/kv_cache/aten.h"
#include "infini/ops/concat_and_cache_mla.h"
#include "ops/kernels/kv_cache/scaled_latents.h"
#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {
namespace {

Value Joined(const Value::List& columns) { return Call("cat", columns, 1); }

Value BytesOf(const Value& tensor, int64_t count, int64_t bytes) {
  return tensor("contiguous")("view", Integers{-1})(
      "view.dtype", DataType::kUInt8)("view", Integers{count, bytes});
}

// Returns each token's slot as uint8.
Value ScaledLatentsOf(const Tensor& kv_c, const Tensor& k_pe) {
  using Slot = ScaledLatent;
  const int64_t count = kv_c.size(0);
  const Value groups =
      Wide(kv_c)("reshape", Integers{count, Slot::kGroups, Slot::kGroupSize});
  const Value largest =
      Where(~groups("isnan"), groups("abs"), 0)("amax", kLast, true);
  // On a GPU, torch would multiply by the inverse of a number.
  const Value limit = groups("new_full", Integers(), kLargestLatent);
  const Value scales = (largest / limit)("clamp_min", kLeastLatentScale);
  return Joined(
      {BytesOf(Saturated(groups / scales, DataType::kFloat8E4M3), count,
               Slot::kLatentSize),
       BytesOf(scales, count, Slot::kRopeOffset - Slot::kScalesOffset),
       BytesOf(As(k_pe, DataType::kBFloat16), count,
               Slot::kBytes - Slot::kRopeOffset)});
}

}  // namespace

Status Compose(const ConcatAndCacheMla::Args& args) {
  if (args.slot_mapping.numel() == 0) return {};
  const Value rows = args.kv_cache_dtype == kScaledLatentName
                         ? ScaledLatentsOf(args.kv_c, args.k_pe)
                         : AsStored(Joined({args.kv_c, args.k_pe}), args.scale,
                                    args.kv_cache_dtype);
  return WriteSlots(rows, args.kv_cache, /*slot_dim=*/1, args.slot_mapping);
}

}  // namespace infini::ops::aten
