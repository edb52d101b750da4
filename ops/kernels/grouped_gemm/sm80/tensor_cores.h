// Grouped GEMMs on NVIDIA's tensor cores. They need both operands in whole
// aligned packs of 16 bytes along K.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::gpu {

// Returns false, and has written nothing, if no kernel fits.
StatusOr<bool> RunOnTensorCores(const GroupedGemm& grouped_gemm);

// For a half type, its packed weights, or int8.
Status RunMultistage(const GroupedGemm& grouped_gemm);

// By cuBLASLt. Returns false, and has written nothing, if that has no kernel.
StatusOr<bool> RunFp8Gemm(const GroupedGemm& grouped_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM80_TENSOR_CORES_H_
