// A wide layer of a half type for a batch of decodes, on Hopper. It is bound by
// reading the weights, which the persistent GEMM does faster than cuBLASLt.
// Under batch invariance it takes any layer, with any number of rows.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM90_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM90_KERNELS_H_

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"

namespace infini::ops::gpu {

bool SupportsHopperLinear(const GemmProblem& gemm);
Status RunHopperLinear(const GemmProblem& gemm);

// Whether it would take the layer, with rows that lie as it needs.
bool WeightsSuitHopper(const GemmProblem& gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM90_KERNELS_H_
