// Writes tokens into a paged cache, in ATen calls.

#ifndef INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_

#include <string_view>

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// `cache` has its blocks in dimension 0, and their slots in `slot_dim`.
Status WriteCache(const Tensor& tokens, const Tensor& cache, int slot_dim,
                  const Tensor& slots, const Tensor& scale,
                  std::string_view kv_cache_dtype);

template <class Args>
Status WriteCaches(const Args& args, int slot_dim) {
  INFINI_OPS_RETURN_IF_ERROR(WriteCache(args.key, args.key_cache, slot_dim,
                                        args.slot_mapping, args.k_scale,
                                        args.kv_cache_dtype));
  return WriteCache(args.value, args.value_cache, slot_dim, args.slot_mapping,
                    args.v_scale, args.kv_cache_dtype);
}

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_KV_CACHE_ATEN_H_
