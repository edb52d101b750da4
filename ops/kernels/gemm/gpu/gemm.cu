#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/simt_gemm.cuh"

#ifdef INFINI_OPS_GPU_IS_NVIDIA
#include "ops/kernels/gemm/sm80/gemv.h"
#endif

namespace infini::ops::gpu {
namespace {

// As BLAS gets it for a half type.
bool HasUnitBeta(const GemmProblem& gemm) {
  return static_cast<float>(gemm.beta) == 1;
}

// To add to `out` as it stands, cuBLASLt may round the GEMM first, and have the
// memory add it.
bool MayRoundTwice(const GemmProblem& gemm) {
  return SizeOf(gemm.dtype) == 2 && gemm.c.data == gemm.out.data &&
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
  gemm.beta *= copy.beta;
  return gemm;
}

Status RunPart(const GemmProblem& gemm) {
  const std::optional<BlasCall> call = BlasCall::For(gemm);
  if (!call) return RunSimtGemm(gemm);
  if (!call->lacks_addend() && !MayRoundTwice(gemm)) {
    INFINI_OPS_ASSIGN_OR_RETURN(done, RunOnBlas(*call));
    if (done) return {};
    if (!gemm.c.data || gemm.c.data == gemm.out.data) return RunSimtGemm(gemm);
  }
  INFINI_OPS_ASSIGN_OR_RETURN(in_place, WithAddendInPlace(gemm));
  return RunPart(in_place);
}

}  // namespace

Status RunGemm(const GemmProblem& gemm) {
  if (gemm.avoids_blas) return RunSimtGemm(gemm);
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
#ifdef INFINI_OPS_GPU_IS_NVIDIA
  for (const GemmProblem& way : {gemm, gemm.Transposed()}) {
    if (SuitsGemv(way)) return RunGemv(way);
  }
#endif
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
