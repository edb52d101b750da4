// The grouped GEMM kernels that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_

#include <cstddef>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::gpu {

// A half type with plain or packed weights, for experts or few rows. NVIDIA's
// own build has faster kernels, and leaves it out.
bool SupportsMmaGemm(const GroupedGemm& grouped_gemm);
size_t MmaGemmWorkspace(const GroupedGemm& grouped_gemm);
Status RunMmaGemm(const GroupedGemm& grouped_gemm);

// One packed matrix is dequantized to the workspace, for a dense GEMM.
bool SupportsDequantizingGemm(const GroupedGemm& grouped_gemm);
size_t DequantizingGemmWorkspace(const GroupedGemm& grouped_gemm);
Status RunDequantizingGemm(const GroupedGemm& grouped_gemm);

// The same with a gate, which a second kernel applies.
bool SupportsUnfusedGate(const GroupedGemm& grouped_gemm);
size_t UnfusedGateWorkspace(const GroupedGemm& grouped_gemm);
Status RunUnfusedGate(const GroupedGemm& grouped_gemm);

// Takes any layout and dtype.
Status RunSimtGroupedGemm(const GroupedGemm& grouped_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_GPU_KERNELS_H_
