// Writes tokens into a paged cache, in ATen calls.

#ifndef INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_

#include <string_view>

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Returns `tokens` as a cache of `kv_cache_dtype` holds them.
Value AsStored(const Value& tokens, const Tensor& scale,
               std::string_view kv_cache_dtype);

// `cache` has its blocks in dimension 0, and their slots in `slot_dim`. The
// elements of `rows` have the size of its own.
Status WriteSlots(const Value& rows, const Tensor& cache, int slot_dim,
                  const Tensor& slots);

template <class Args>
Status WriteCaches(const Args& args, int slot_dim) {
  INFINI_OPS_RETURN_IF_ERROR(
      WriteSlots(AsStored(args.key, args.k_scale, args.kv_cache_dtype),
                 args.key_cache, slot_dim, args.slot_mapping));
  return WriteSlots(AsStored(args.value, args.v_scale, args.kv_cache_dtype),
                    args.value_cache, slot_dim, args.slot_mapping);
}

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_
