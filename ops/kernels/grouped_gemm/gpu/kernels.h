// The grouped GEMM kernel that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::gpu {

// Takes any layout and dtype.
Status RunSimtGroupedGemm(const GroupedGemm& grouped_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_
