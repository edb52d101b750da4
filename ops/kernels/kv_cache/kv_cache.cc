#include "ops/kernels/kv_cache/kv_cache.h"

#include <limits>
#include <string>

#include "infini/ops/runtime/checks.h"
#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

bool Quantizes(const CacheOperands& operands) {
  return operands.kv_cache_dtype.substr(0, 3) == "fp8";
}

DataType Float8Of(const CacheOperands& operands) {
  return operands.kv_cache_dtype == "fp8_e5m2" ? DataType::kFloat8E5M2
                                               : DataType::kFloat8E4M3;
}

Loop LoopOverOneToken(const CacheOperands& operands) {
  const Tensor slot = WithoutDim(WithoutDim(operands.cache, 0), 0);
  Tensor token = WithoutDim(operands.tokens, 0);
  if (slot.rank() == 3) token = Unflattened(token, 1, slot.size(2));
  Tensor scale(nullptr, {1});
  if (Quantizes(operands) && operands.scale.rank() == 1) scale = operands.scale;
  while (scale.rank() < slot.rank()) scale = WithDim(scale, 1, 1);
  return Loop(std::array<const Tensor*, 4>{&token, &slot, &kNoTensor, &scale});
}

}  // namespace

Status CheckSlotMapping(const Tensor& slots, std::string_view name,
                        const Tensor& tokens) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("slot_mapping", slots, 1));
  if (slots.size(0) <= tokens.size(0)) return {};
  return InvalidArgument("`slot_mapping` must have at most the ",
                         tokens.size(0), " tokens of `", name, "`, got ",
                         slots.size(0));
}

Status CheckTokensAndCache(std::string_view name, std::string_view cache_name,
                           const CacheOperands& operands) {
  const auto& [tokens, cache, scale, slots, kv_cache_dtype] = operands;
  INFINI_OPS_RETURN_IF_ERROR(CheckSlotMapping(slots, name, tokens));
  if (!Quantizes(operands)) {
    if (kv_cache_dtype == "auto" || kv_cache_dtype == NameOf(cache.dtype()))
      return CheckDataType(cache_name, cache, tokens.dtype());
    return InvalidType("`", cache_name, "` must have dtype ", kv_cache_dtype,
                       ", as `kv_cache_dtype` says; got ", cache.dtype());
  }

  if (cache.dtype() != Float8Of(operands) &&
      cache.dtype() != DataType::kUInt8) {
    return InvalidType("`", cache_name, "` must have dtype ",
                       Float8Of(operands), " or uint8 for \"", kv_cache_dtype,
                       "\", got ", cache.dtype());
  }
  return {};
}

Status CheckCacheOperands(std::string_view name,
                          const CacheOperands& operands) {
  const Tensor &tokens = operands.tokens, &scale = operands.scale;
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("kv_cache_dtype", operands.kv_cache_dtype,
                  {"auto", "float16", "bfloat16", "float32", "fp8", "fp8_e4m3",
                   "fp8_e5m2"}));
  INFINI_OPS_RETURN_IF_ERROR(CheckRank(name, tokens, 3));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckTokensAndCache(name, std::string(name) + "_cache", operands));
  if (!Quantizes(operands) || !scale.defined() || scale.numel() == 1 ||
      (scale.rank() == 1 && scale.size(0) == tokens.size(1)))
    return {};
  return InvalidArgument("`", name[0],
                         "_scale` must have one element or shape (",
                         tokens.size(1), ",), got ", scale.shape());
}

Status CheckSlots(const Tensor& slots, int64_t count) {
  // A GPU divides a slot in 31 bits.
  if (count > std::numeric_limits<int32_t>::max())
    return InvalidArgument("the caches must have fewer than 2^31 slots, got ",
                           count);
  return CheckIndexes("slot_mapping", slots,
                      std::numeric_limits<int64_t>::min(), count);
}

CachePlan::CachePlan(const CacheOperands& operands)
    : elements(LoopOverOneToken(operands)),
      tokens{operands.slots.size(0),
             {ByteStride(operands.tokens, 0), 0, ByteStride(operands.slots, 0),
              0}},
      blocks(operands.cache.size(0)),
      block_size(operands.cache.size(1)),
      block_stride(ByteStride(operands.cache, 0)),
      slot_stride(ByteStride(operands.cache, 1)),
      dtype(operands.tokens.dtype()),
      slot_dtype(operands.slots.dtype()),
      quantizes(Quantizes(operands)),
      format(Float8Format::Saturating(Float8Of(operands))),
      device(operands.cache.device().index()) {}

}  // namespace infini::ops
