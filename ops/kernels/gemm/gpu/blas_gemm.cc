#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/trace.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/kernels.h"

namespace infini::ops::gpu {
namespace {

// As BLAS gets it for a half type.
bool HasUnitBeta(const GemmProblem& gemm) {
  return static_cast<float>(gemm.beta) == 1;
}

// To add to `out` as it stands, cuBLASLt may round the GEMM first, and have the
// memory add it.
bool MayRoundTwice(const GemmProblem& gemm) {
  return SizeOf(gemm.out_dtype()) == 2 && gemm.c.data == gemm.out.data &&
         HasUnitBeta(gemm);
}

// Copies `c` to `out`, and returns the GEMM that finds it there. Its `beta` is
// not 1: the copy is negated instead, which rounds nothing.
StatusOr<GemmProblem> WithAddendInPlace(GemmProblem gemm) {
  GemmProblem copy = gemm;
  copy.k = 0;
  copy.beta = HasUnitBeta(gemm) ? -1 : 1;
  INFINI_OPS_RETURN_IF_ERROR(RunSimtGemm(copy));
  gemm.c = gemm.out;
  gemm.is_c_wide = gemm.is_out_wide;
  gemm.beta *= copy.beta;
  return gemm;
}

Status RunPart(const GemmProblem& gemm) {
  const BlasCall call = *BlasCall::For(gemm);
  if (!call.lacks_addend() && !MayRoundTwice(gemm)) {
    INFINI_OPS_ASSIGN_OR_RETURN(done, RunOnBlas(call));
    if (done) return {};
    if (!gemm.c.data || gemm.c.data == gemm.out.data) {
      TraceKernel("simt");
      return RunSimtGemm(gemm);
    }
  }
  INFINI_OPS_ASSIGN_OR_RETURN(in_place, WithAddendInPlace(gemm));
  return RunPart(in_place);
}

}  // namespace

bool SupportsBlasGemm(const GemmProblem& gemm) {
  return BlasCall::For(gemm).has_value();
}

size_t BlasGemmWorkspace(const GemmProblem&) { return BlasWorkspaceSize(); }

Status RunBlasGemm(const GemmProblem& gemm) {
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  constexpr int64_t kMostBatch = 65535;  // A library's grid may hold no more.
  for (int64_t first = 0; first < gemm.batch; first += kMostBatch) {
    GemmProblem part = gemm;
    part.batch = std::min(kMostBatch, gemm.batch - first);
    for (Matrices* matrices : {&part.a, &part.b, &part.c, &part.out}) {
      if (matrices->data) matrices->data = matrices->At(first, 0, 0);
    }
    INFINI_OPS_RETURN_IF_ERROR(RunPart(part));
  }
  return {};
}

}  // namespace infini::ops::gpu
