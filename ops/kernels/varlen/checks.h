#ifndef INFINI_OPS_OPS_KERNELS_VARLEN_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_VARLEN_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Checks that a vector such as `cu_seqlens`, on the CPU, stays within `total`
// tokens and never falls.
Status CheckStarts(std::string_view name, const Tensor& tensor, int64_t total);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_VARLEN_CHECKS_H_
