// GEMV and skinny GEMM: a few tokens times a weight matrix, bound by reading
// the weights. These kernels read them faster than cuBLASLt's, and with PDL
// they prefetch them while the kernel before still runs.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_SM80_KERNELS_H_

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"

namespace infini::ops::gpu {

// Both need one GEMM, with both operands in whole aligned packs of 16 bytes
// along K. They take it as it stands or transposed.

// One row, with a long K.
bool SupportsGemv(const GemmProblem& gemm);
Status RunGemv(const GemmProblem& gemm);

// Up to 16 rows of a half type, on tensor cores.
bool SupportsSkinnyGemm(const GemmProblem& gemm);
Status RunSkinnyGemm(const GemmProblem& gemm);

// The rest take a GEMM only as it stands, for batch invariance.

// The skinny GEMM for a narrow layer, with any number of rows. It splits K in
// the same places for all.
bool SupportsNarrowGemm(const GemmProblem& gemm);
Status RunNarrowGemm(const GemmProblem& gemm);

// Up to 8 rows, with no split-K, on Hopper.
bool SupportsInOrderGemm(const GemmProblem& gemm);
Status RunInOrderGemm(const GemmProblem& gemm);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SM80_KERNELS_H_
