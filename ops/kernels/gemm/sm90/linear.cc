#include <cstdint>

#include "ops/kernels/gemm/gpu/blas.h"
#include "ops/kernels/gemm/sm90/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"
#include "platforms/portable/dispatch.h"

namespace infini::ops::gpu {
namespace {

// With few rows it streams weights faster, but takes longer to start. Its
// split-K does not spread few columns over a whole card.
bool StreamsFaster(const GemmProblem& p) {
  return p.m <= 64 && p.n >= 4096 && p.n * p.k >= 24 << 20;
}

// It spares a gate's pass over the sums, which pays if it has enough tiles for
// the card. cuBLASLt's come in more sizes.
bool GatesFaster(const GemmProblem& p) {
  constexpr int64_t kLeastSums = 96 * 256 * 128;
  const int64_t least_columns = p.m <= 128 ? 7168 : 16384;
  return IsGated(p) && (p.n >= least_columns || p.m * p.n >= kLeastSums);
}

View2D RowsOf(const Matrices& matrices, DataType dtype) {
  return {{matrices.data, matrices.column_stride, dtype}, matrices.row_stride};
}

// Returns `run(problem)`, for the same GEMM with one expert.
template <class Run>
auto AsGrouped(const GemmProblem& p, Run run) {
  const Tensor out(p.out.data, {p.m, IsGated(p) ? p.n / 2 : p.n}, p.out_dtype(),
                   Device(Device::Type::kNvidia, p.device));
  GroupedGemm grouped{RowMap{p.m},
                      p.n,
                      p.k,
                      RowsOf(p.a, p.dtype),
                      {RowsOf(p.b.Transposed(), p.dtype), 0}};
  grouped.bias = RowsOf(p.c, p.c_dtype()).first;
  grouped.out = {RowsOf(p.out, p.out_dtype()), 1, 0};
  // A single row has the stride of an element, which is not aligned.
  if (p.m == 1) grouped.input.stride = grouped.out.outer.stride = 0;
  grouped.gate = p.gate;
  grouped.whole_out = &out;
  return run(grouped);
}

bool IsPlainLayer(const GemmProblem& p) {
  return p.is_layer && p.alpha == 1 && (!p.c.data || p.beta == 1) &&
         kHalves.contains(p.dtype);
}

}  // namespace

bool SupportsHopperLinear(const GemmProblem& p) {
  const bool beats_blas = p.batch == 1 && (StreamsFaster(p) || GatesFaster(p));
  const bool is_wanted = beats_blas || is_batch_invariant();
  return IsPlainLayer(p) && is_wanted && AsGrouped(p, SupportsHopperGemm) &&
         (p.batch == 1 || AsGrouped(p.RowsOf(1, 0, p.m), SupportsHopperGemm));
}

Status RunHopperLinear(const GemmProblem& p) {
  // So that a missing library shows at once, and not at a larger batch.
  INFINI_OPS_RETURN_IF_ERROR(LoadBlas());
  // Inputs whose leading dimensions do not merge are several GEMMs.
  for (int64_t batch = 0; batch < p.batch; ++batch)
    INFINI_OPS_RETURN_IF_ERROR(
        AsGrouped(p.RowsOf(batch, 0, p.m), RunHopperGemm));
  return {};
}

bool WeightsSuitHopper(const GemmProblem& p) {
  return IsPlainLayer(p) && AsGrouped(p, [](const GroupedGemm& grouped) {
           return WeightsSuitHopper(grouped);
         });
}

}  // namespace infini::ops::gpu
