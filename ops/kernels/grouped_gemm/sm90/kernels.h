// The persistent GEMM of Hopper, with TMA and wgmma. See kernel.cuh.

#ifndef INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNELS_H_

#include <cstddef>

#include "ops/kernels/grouped_gemm/grouped_gemm.h"

namespace infini::ops::gpu {

bool HasHopperGemm(int device);

// Both operands of one half type, int8 or float8_e4m3fn.
bool SupportsHopperGemm(const GroupedGemm& grouped_gemm);
Status RunHopperGemm(const GroupedGemm& grouped_gemm);

// Packed float8 weights, for which the inputs are quantized.
bool SupportsHopperFloat8Gemm(const GroupedGemm& grouped_gemm);
size_t HopperFloat8GemmWorkspace(const GroupedGemm& grouped_gemm);
Status RunHopperFloat8Gemm(const GroupedGemm& grouped_gemm);

// A half type with packed weights.
bool SupportsHopperPackedGemm(const GroupedGemm& grouped_gemm);
Status RunHopperPackedGemm(const GroupedGemm& grouped_gemm);

// Whether one of those would take the weights, with rows that lie as it needs.
bool WeightsSuitHopper(const GroupedGemm& grouped_gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GROUPED_GEMM_SM90_KERNELS_H_
