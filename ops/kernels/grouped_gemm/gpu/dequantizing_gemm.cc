#include <algorithm>
#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/packed_weight/dequantization.h"
#include "platforms/gpu/workspace.h"

namespace infini::ops::gpu {
namespace {

// The weights are taken in parts of at most this size, or of 256 rows.
constexpr int64_t kMostBytes = 128 << 20;

int64_t RowBytes(const GroupedGemm& p) {
  return RoundUp(p.k * SizeOf(p.input.first.dtype), 16);
}

int64_t RowsAtOnce(const GroupedGemm& p) {
  const int64_t parts =
      std::max<int64_t>(DivideUp(p.n * RowBytes(p), kMostBytes), 1);
  return std::min(p.n, RoundUp(DivideUp(p.n, parts), 256));
}

}  // namespace

bool SupportsDequantizingGemm(const GroupedGemm& p) {
  return IsPacked(p) && !p.row_map.experts.data && !p.row_factors.defined() &&
         !p.gate.defined() && p.out.inner_size == 1;
}

size_t DequantizingGemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(RowsAtOnce(p) * RowBytes(p), BlasWorkspaceSize());
}

Status RunDequantizingGemm(const GroupedGemm& p) {
  const int device = p.whole_out->device().index();
  const int64_t m = p.row_map.rows, step = RowsAtOnce(p);
  const Workspace workspace(device, step * RowBytes(p), BlasWorkspaceSize());
  INFINI_OPS_RETURN_IF_ERROR(workspace.status());
  const DataType dtype = p.input.first.dtype;
  const View2D weights{{workspace.data(), SizeOf(dtype), dtype}, RowBytes(p)};
  const auto matrix = [&](const View2D& view, int64_t rows, int64_t columns) {
    const int64_t element = SizeOf(view.first.dtype);
    return Matrices{view.first.data, 0, rows > 1 ? view.stride : element,
                    columns > 1 ? view.first.stride : element};
  };
  for (int64_t left = 0; left < p.n; left += step) {
    const int64_t n = std::min(step, p.n - left);
    INFINI_OPS_RETURN_IF_ERROR(
        DequantizeRows({p.packed, left, n, weights, 0, device}));
    GemmProblem gemm = {};
    gemm.dtype = dtype, gemm.device = device;
    gemm.batch = 1, gemm.m = m, gemm.n = n, gemm.k = p.k;
    gemm.a = matrix(p.input, m, p.k);
    gemm.b = matrix(weights, n, p.k).Transposed();
    if (p.bias.data) gemm.c = matrix({p.bias.From(left), 0}, m, n);
    gemm.out = matrix({p.out.outer.first.From(left), p.out.outer.stride}, m, n);
    gemm.is_out_wide = p.out.outer.first.dtype != dtype;
    gemm.alpha = gemm.beta = 1;
    gemm.is_layer = true;
    INFINI_OPS_RETURN_IF_ERROR(Dispatcher<GemmProblem>(GemmKernels())(gemm));
  }
  return {};
}

}  // namespace infini::ops::gpu
