#include <algorithm>
#include <cstdint>
#include <optional>

#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/grouped_gemm/sm80/tensor_cores.h"
#include "platforms/gpu/pack.cuh"
#include "platforms/gpu/workspace.cuh"

namespace infini::ops::gpu {
namespace {

bool IsAlignedArray(View1D view, int64_t offsets = 0) {
  return view.IsArrayOf(view.dtype) &&
         (reinterpret_cast<intptr_t>(view.data) | offsets) % kPackBytes == 0;
}

// The rows of `matrix` as the columns of another, if BLAS can take them.
std::optional<BlasMatrices> Columns(const View2D& matrix, int64_t count,
                                    int64_t length, bool transposed) {
  const int64_t stride =
      count > 1 ? matrix.stride / matrix.first.stride : length;
  if (stride < length || std::max(stride, count) > INT32_MAX)
    return std::nullopt;
  return BlasMatrices{matrix.first.data, length, count, stride, 0, transposed};
}

// Makes `scales` an aligned array at `room`.
Status Spread(View1D& scales, int64_t count, char* room, Device device) {
  const CopyPlan plan(Tensor(nullptr, {count}, scales.dtype, device),
                      Tensor(nullptr, {count}, scales.dtype, device,
                             {scales.stride / SizeOf(scales.dtype)}));
  const CopyJob job{&plan, room, std::exchange(scales.data, room)};
  return RunCopies({&job, 1});
}

}  // namespace

StatusOr<bool> RunFp8Gemm(const GroupedGemm& p) {
  const int64_t rows = p.row_map.rows;
  const View2D& out = p.out.outer;
  const DataType dtype = out.first.dtype;
  if (!IsAlignedArray(out.first, out.stride | p.n * SizeOf(dtype)) ||
      (p.bias.data && (!IsAlignedArray(p.bias) || dtype == DataType::kFloat32)))
    return false;
  const auto a = Columns(p.weights.first, p.n, p.k, true);
  const auto b = Columns(p.input, rows, p.k, false);
  const auto d = Columns(out, rows, p.n, false);
  if (!a || !b || !d) return false;
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());

  // The library takes two numbers, or two arrays.
  const Device device = p.whole_out->device();
  View1D scales[] = {
      p.column_factors,
      {p.row_factors[0].data, p.row_factors.outer.stride, DataType::kFloat32}};
  const bool is_outer = scales[0].stride != 0 || scales[1].stride != 0;
  const int64_t counts[] = {is_outer ? p.n : 1, is_outer ? rows : 1};
  const int64_t room = RoundUp(std::max(counts[0], counts[1]) * 4, kPackBytes);
  std::optional<HeldWorkspace> workspace;
  for (const int i : {0, 1}) {
    if (counts[i] == 1) scales[i].stride = sizeof(float);
    if (IsAlignedArray(scales[i])) continue;
    if (!workspace) workspace.emplace(2 * room);
    if (!workspace->data()) return false;
    INFINI_OPS_RETURN_IF_ERROR(
        Spread(scales[i], counts[i], workspace->data() + i * room, device));
  }

  GemmProblem gemm{};
  gemm.dtype = dtype;
  gemm.device = device.index();
  gemm.batch = gemm.alpha = 1;
  return RunOnBlas(
      {gemm, *a, *b, *d, std::nullopt, p.bias.data,
       Float8Operands{p.weights.first.first.dtype, p.input.first.dtype,
                      scales[0].data, scales[1].data, is_outer}});
}

}  // namespace infini::ops::gpu
