// The GEMM kernels that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_GPU_KERNELS_H_

#include <cstddef>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"

namespace infini::ops::gpu {

// By the vendor's BLAS, or by the SIMT kernel where that turns out to have
// none.
bool SupportsBlasGemm(const GemmProblem& gemm);
size_t BlasGemmWorkspace(const GemmProblem& gemm);
Status RunBlasGemm(const GemmProblem& gemm);

// A gated GEMM by the best kernel that has no gate, or by the SIMT one, and
// then the gate.
size_t UnfusedGateWorkspace(const GemmProblem& gemm);
Status RunUnfusedGate(const GemmProblem& gemm);
Status RunSimtAndGate(const GemmProblem& gemm);

// Takes any layout.
Status RunSimtGemm(const GemmProblem& gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GPU_KERNELS_H_
