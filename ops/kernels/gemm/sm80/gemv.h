// A few tokens times a weight matrix, whose time goes into reading the weights.
// These kernels read them faster than cuBLASLt's, and begin to while the kernel
// before them still runs.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_GEMV_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_GEMV_H_

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"

namespace infini::ops::gpu {

// They need one product, with both factors in whole aligned packs of 16 bytes
// along the depth. It has one row, or up to 16 of a half type.
bool HasFewRows(const Product& product);

Status MultiplyFewRows(const Product& product);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_GEMV_H_
