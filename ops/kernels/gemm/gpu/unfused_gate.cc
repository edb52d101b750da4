#include "ops/kernels/gemm/unfused_gate.h"

#include <cstdint>

#include "ops/kernels/activation/gate_sums.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/gpu/kernels.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

Status RunWithVariant(const GemmProblem& gemm, int variant) {
  const Workspace workspace(gemm.device, UngatedBytes(gemm),
                            BlasWorkspaceSize());
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  auto* const sums = reinterpret_cast<float*>(workspace.data());
  const auto gate = [&](int64_t rows, const View2D& out) {
    return GateSums(gemm.device, gemm.gate, rows, gemm.n, sums, out);
  };
  return MultiplyAndGate(gemm, Dispatcher(GemmKernels(), variant), sums, gate);
}

}  // namespace

size_t UnfusedGateWorkspace(const GemmProblem& gemm) {
  return Workspace::SizeFor(UngatedBytes(gemm), BlasWorkspaceSize());
}

Status RunUnfusedGate(const GemmProblem& gemm) {
  return RunWithVariant(gemm, kNativeImplementation);
}

Status RunSimtAndGate(const GemmProblem& gemm) {
  return RunWithVariant(gemm, kAnyVariant);
}

}  // namespace infini::ops::gpu
