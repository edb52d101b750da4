// A gated layer in two steps, where no fast kernel has the activation in its
// epilogue: the dequantizing GEMM writes float32 sums, which are then gated.

#include <algorithm>
#include <cstdint>

#include "ops/kernels/activation/gate_sums.h"
#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

constexpr int64_t kRowsAtOnce = 1024;

GroupedGemm RowsFrom(GroupedGemm p, int64_t top) {
  p.row_map = RowMap{std::min(kRowsAtOnce, p.row_map.rows - top)};
  p.input.first = p.input[top];
  p.out.outer.first = p.out.outer[top];
  return p;
}

GroupedGemm Ungated(GroupedGemm p, char* sums) {
  p.gate = {};
  p.out.outer = {{sums, sizeof(float), DataType::kFloat32},
                 p.n * SizeOf(DataType::kFloat32)};
  return p;
}

int64_t SumsBytes(const GroupedGemm& p) {
  return std::min(kRowsAtOnce, p.row_map.rows) * p.n * sizeof(float);
}

}  // namespace

bool SupportsUnfusedGate(const GroupedGemm& p) {
  return IsGated(p) && SupportsDequantizingGemm(Ungated(p, nullptr));
}

size_t UnfusedGateWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(SumsBytes(p), DequantizingGemmWorkspace(p));
}

Status RunUnfusedGate(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const Workspace sums(device, SumsBytes(p), DequantizingGemmWorkspace(p));
  INFINI_OPS_RETURN_IF_ERROR(sums.status());
  for (int64_t top = 0; top < p.row_map.rows; top += kRowsAtOnce) {
    const GroupedGemm part = RowsFrom(p, top);
    INFINI_OPS_RETURN_IF_ERROR(RunDequantizingGemm(Ungated(part, sums.data())));
    INFINI_OPS_RETURN_IF_ERROR(
        GateSums(device, p.gate, part.row_map.rows, p.n,
                 reinterpret_cast<const float*>(sums.data()), part.out.outer));
  }
  return {};
}

}  // namespace infini::ops::gpu
