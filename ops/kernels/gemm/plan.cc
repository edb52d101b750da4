#include "ops/kernels/gemm/plan.h"

#include <array>

#include "infini/ops/matmul_config.h"
#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

enum Index { kOut, kA, kB, kC };

// Gives the tensors the dimensions that a vector among the operands lacks.
std::array<Tensor, 4> AsMatrices(const GemmTensors& tensors) {
  std::array<Tensor, 4> all = {tensors.out, tensors.a, tensors.b, tensors.c};
  const auto insert = [&](int from_end, Index operand) {
    for (const Index i : {kOut, operand, kC}) {
      if (all[i].defined() && all[i].rank() >= from_end)
        all[i] = WithDim(all[i], all[i].rank() - from_end, 1);
    }
  };
  if (tensors.b.rank() == 1) insert(0, kB);
  if (tensors.a.rank() == 1) insert(1, kA);
  return all;
}

// The rows count among the leading dimensions, so that all those that share one
// `b` merge with them.
Batches LeadingOf(std::array<Tensor, 4> all) {
  all[kB] = WithSize(all[kB], all[kB].rank() - 2, 1);
  return {std::array<const Tensor*, 4>{&all[0], &all[1], &all[2], &all[3]}, 1};
}

}  // namespace

Tensor Transposed(const Tensor& tensor) {
  const int rank = tensor.rank();
  return rank < 2 ? tensor : WithDimMoved(tensor, rank - 1, rank - 2);
}

GemmPlan::GemmPlan(const Config& config, const GemmTensors& geometry, Gate gate)
    : batches_(LeadingOf(AsMatrices(geometry))) {
  const std::array<Tensor, 4> all = AsMatrices(geometry);
  const Batches::Dimension rows = batches_.TakeLongest(/*repeated=*/kB);
  const Batches::Dimension batch = batches_.TakeLongest();
  gemm_.dtype = all[kA].dtype();
  gemm_.is_c_wide = all[kC].defined() && all[kC].dtype() != gemm_.dtype;
  gemm_.is_out_wide = all[kOut].dtype() != gemm_.dtype;
  gemm_.device = all[kOut].device().index();
  gemm_.batch = batch.size;
  gemm_.m = rows.size;
  gemm_.n = all[kB].size(-1);
  gemm_.k = all[kA].size(-1);
  gemm_.gate = gate;

  const auto along = [&](Index i, int64_t size, int64_t stride) -> int64_t {
    return size > 1 ? stride : SizeOf(all[i].dtype());
  };
  const auto matrices = [&](Index i, int64_t columns) {
    const int64_t stride = all[i].rank() > 0 ? ByteStride(all[i], -1) : 0;
    return Matrices{nullptr, batch.strides[i],
                    along(i, rows.size, rows.strides[i]),
                    along(i, columns, stride)};
  };
  gemm_.out = matrices(kOut, all[kOut].size(-1));
  gemm_.a = matrices(kA, gemm_.k);
  gemm_.b = matrices(kB, gemm_.n);
  gemm_.b.row_stride = along(kB, gemm_.k, ByteStride(all[kB], -2));
  gemm_.c = matrices(kC, gemm_.n);

  const auto* options = dynamic_cast<const MatmulConfig*>(&config);
  gemm_.allow_tf32 = options && options->allow_tf32;
}

Status GemmPlan::Dispatch(const Dispatcher<GemmProblem>& dispatch,
                          const GemmTensors& tensors, double alpha,
                          double beta) const {
  if (tensors.out.numel() == 0) return {};
  GemmProblem gemm = gemm_;
  gemm.alpha = alpha;
  gemm.beta = beta;
  // As in torch, a term whose factor is 0 is not read, and its NaN do not
  // count.
  if (alpha == 0) gemm.k = 0;
  const bool adds = tensors.c.defined() && beta != 0;
  gemm.is_layer = tensors.b.rank() == 2 && (!adds || tensors.c.rank() <= 1);
  return batches_.ForEach([&](const Batches::Offsets& offsets) {
    const auto address = [&](const Tensor& tensor, Index i) {
      return static_cast<char*>(tensor.data()) + offsets[i];
    };
    gemm.out.data = address(tensors.out, kOut);
    gemm.a.data = address(tensors.a, kA);
    gemm.b.data = address(tensors.b, kB);
    gemm.c.data = adds ? address(tensors.c, kC) : nullptr;
    return dispatch(gemm);
  });
}

}  // namespace infini::ops
