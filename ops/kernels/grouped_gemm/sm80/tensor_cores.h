// Projections on NVIDIA's tensor cores. They need both factors in whole aligned
// packs of 16 bytes along the depth.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::gpu {

// Returns false, and has written nothing, if no kernel fits.
StatusOr<bool> ProjectOnTensorCores(const Projection& projection);

// For a half type, its packed weights, or int8.
Status ProjectInStages(const Projection& projection);

// By cuBLASLt. Returns false, and has written nothing, if that has no kernel.
StatusOr<bool> ProjectFloat8(const Projection& projection);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_
