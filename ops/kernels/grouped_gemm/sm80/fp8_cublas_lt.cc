#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "infini/ops/runtime/trace.h"
#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "platforms/gpu/workspace.h"
#include "platforms/portable/dispatch.h"
#include "platforms/portable/rounding.h"

namespace infini::ops::gpu {
namespace {

constexpr int64_t kAlignment = 16;  // What cuBLASLt needs, in bytes.

bool IsAlignedArray(View1D view, int64_t offsets = 0) {
  return view.IsArrayOf(view.dtype) &&
         (reinterpret_cast<intptr_t>(view.data) | offsets) % kAlignment == 0;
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

// The call, but for its scales.
std::optional<BlasCall> BlasCallOf(const GroupedGemm& p) {
  const int64_t rows = p.row_map.rows;
  const auto a = Columns(p.weights.first, p.n, p.k, true);
  const auto b = Columns(p.input, rows, p.k, false);
  const auto d = Columns(p.out.outer, rows, p.n, false);
  if (!a || !b || !d) return std::nullopt;
  GemmProblem gemm{};
  gemm.dtype = p.out.outer.first.dtype;
  gemm.device = p.whole_out->device().index();
  gemm.batch = gemm.alpha = 1;
  return BlasCall{gemm, *a, *b, *d, std::nullopt, p.bias.data};
}

// The library takes two numbers, or two aligned arrays.
class Scales {
 public:
  explicit Scales(const GroupedGemm& p)
      : p_(p),
        views_{p.column_factors,
               {p.row_factors[0].data, p.row_factors.outer.stride,
                DataType::kFloat32}},
        is_outer_(views_[0].stride != 0 || views_[1].stride != 0),
        counts_{is_outer_ ? p.n : 1, is_outer_ ? p.row_map.rows : 1} {
    for (const int i : {0, 1}) {
      if (counts_[i] == 1) views_[i].stride = sizeof(float);
    }
  }

  // The bytes that CopyTo needs.
  size_t bytes() const {
    return IsAlignedArray(views_[0]) && IsAlignedArray(views_[1]) ? 0
                                                                  : 2 * room();
  }

  Status CopyTo(char* memory) {
    const Device device = p_.whole_out->device();
    for (const int i : {0, 1}) {
      View1D& view = views_[i];
      if (IsAlignedArray(view)) continue;
      const CopyPlan plan(Tensor(nullptr, {counts_[i]}, view.dtype, device),
                          Tensor(nullptr, {counts_[i]}, view.dtype, device,
                                 {view.stride / SizeOf(view.dtype)}));
      char* const to = memory + i * room();
      const CopyJob job{&plan, to, std::exchange(view.data, to)};
      INFINI_OPS_RETURN_IF_ERROR(RunCopies({&job, 1}));
    }
    return {};
  }

  Float8Operands operands() const {
    return {p_.weights.first.first.dtype, p_.input.first.dtype, views_[0].data,
            views_[1].data, is_outer_};
  }

 private:
  int64_t room() const {
    return RoundUp(std::max(counts_[0], counts_[1]) * 4, kAlignment);
  }

  const GroupedGemm& p_;
  View1D views_[2];
  bool is_outer_;
  int64_t counts_[2];
};

}  // namespace

bool SupportsFp8Gemm(const GroupedGemm& p) {
  const View2D& out = p.out.outer;
  const DataType dtype = out.first.dtype;
  return IsFloat8(p.input.first.dtype) && !p.block_scales.defined() &&
         SupportsMultistage(p) &&
         IsAlignedArray(out.first, out.stride | p.n * SizeOf(dtype)) &&
         (!p.bias.data ||
          (IsAlignedArray(p.bias) && dtype != DataType::kFloat32)) &&
         BlasCallOf(p);
}

size_t Fp8GemmWorkspace(const GroupedGemm& p) {
  return Workspace::SizeFor(Scales(p).bytes(), BlasWorkspaceSize());
}

Status RunFp8Gemm(const GroupedGemm& p) {
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  BlasCall call = *BlasCallOf(p);
  Scales scales(p);
  std::optional<Workspace> workspace;
  if (scales.bytes() > 0) {
    workspace.emplace(call.gemm.device, scales.bytes(), BlasWorkspaceSize());
    INFINI_OPS_RETURN_IF_ERROR(workspace->status());
    INFINI_OPS_RETURN_IF_ERROR(scales.CopyTo(workspace->data()));
  }
  call.float8 = scales.operands();
  INFINI_OPS_ASSIGN_OR_RETURN(done, RunOnBlas(call));
  if (done) return {};
  TraceKernel("multistage");
  return RunMultistage(p);
}

}  // namespace infini::ops::gpu
