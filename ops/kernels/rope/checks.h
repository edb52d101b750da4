#ifndef INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_

#include <cstdint>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

inline Status CheckCosSinCache(const Tensor& table, int64_t head_size) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("cos_sin_cache", table, 2));
  if (table.size(1) % 2 == 0 && table.size(1) <= head_size) return {};
  return InvalidArgument("`cos_sin_cache` must have an even width of at most ",
                         head_size, ", got shape ", table.shape());
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ROPE_CHECKS_H_
