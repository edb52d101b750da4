// Writes tokens into the slots of a paged cache, in any layout.

#ifndef INFINI_OPS_OPS_KERNELS_KV_CACHE_KV_CACHE_H_
#define INFINI_OPS_OPS_KERNELS_KV_CACHE_KV_CACHE_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/float8.h"
#include "platforms/portable/loop.h"

namespace infini::ops {

// The keys of a call, or its values. MLA's have no dimension H.
struct CacheOperands {
  const Tensor& tokens;  // [T, H, D].
  const Tensor& cache;  // Seen as [blocks, block, H, D]. D may be split in two.
  const Tensor& scale;
  const Tensor& slots;
  std::string_view kv_cache_dtype;
};

// Checks the slots' shape, for `tokens` that are called `name`.
Status CheckSlotMapping(const Tensor& slots, std::string_view name,
                        const Tensor& tokens);

// Checks the slots' shape and the cache's dtype, for a valid `kv_cache_dtype`.
Status CheckTokensAndCache(std::string_view name, std::string_view cache_name,
                           const CacheOperands& operands);

// Checks all but the cache's shape. `name` is "key" or "value".
Status CheckCacheOperands(std::string_view name, const CacheOperands& operands);

template <class Args>
Status CheckKeysAndValues(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckCacheOperands("key", {args.key, args.key_cache, args.k_scale,
                                 args.slot_mapping, args.kv_cache_dtype}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckCacheOperands("value", {args.value, args.value_cache, args.v_scale,
                                   args.slot_mapping, args.kv_cache_dtype}));
  return CheckDataType("value", args.value, args.key.dtype());
}

// Checks the slots' values, for a cache of `count` slots.
Status CheckSlots(const Tensor& slots, int64_t count);

struct CachePlan {
  enum Operand { kTokens, kCache, kSlots, kScale };

  explicit CachePlan(const CacheOperands& operands);

  Loop elements;  // Of one token.
  Axis tokens;
  int64_t blocks;
  int64_t block_size;
  int64_t block_stride;
  int64_t slot_stride;
  DataType dtype;
  DataType slot_dtype;
  bool quantizes;
  Float8Format format;
  int device;
};

struct CacheJob {
  const CachePlan& plan;
  std::array<void*, 4> data;  // Of a scale that is left out, null.
};

// The jobs have one dtype and format, and may run in any order.
namespace cpu {
Status WriteCaches(const std::array<CacheJob, 2>& jobs);
}  // namespace cpu

namespace gpu {
Status WriteCaches(const std::array<CacheJob, 2>& jobs);
}  // namespace gpu

// Returns the jobs for an operator's arguments.
template <class Args>
std::array<CacheJob, 2> CacheJobs(const CachePlan& keys,
                                  const CachePlan& values, const Args& args) {
  void* slots = args.slot_mapping.data();
  return {
      {{keys,
        {args.key.data(), args.key_cache.data(), slots, args.k_scale.data()}},
       {values,
        {args.value.data(), args.value_cache.data(), slots,
         args.v_scale.data()}}}};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_KV_CACHE_KV_CACHE_H_
