#include "ops/kernels/gemm/gpu/blas.h"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace infini::ops::gpu {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

std::optional<BlasMatrices> ColumnMajor(const Matrices& matrices, int64_t rows,
                                        int64_t columns, int64_t element) {
  const int64_t stride = columns > 1 ? matrices.column_stride / element : rows;
  if (matrices.row_stride != element || matrices.batch_stride < 0 ||
      stride < rows || std::max(stride, columns) > kLargest)
    return std::nullopt;
  return BlasMatrices{
      matrices.data, rows, columns, stride, matrices.batch_stride / element,
      false};
}

std::optional<BlasMatrices> Operand(const Matrices& matrices, int64_t rows,
                                    int64_t columns, int64_t element) {
  if (auto plain = ColumnMajor(matrices, rows, columns, element)) return plain;
  auto stored = ColumnMajor(matrices.Transposed(), columns, rows, element);
  if (stored) stored->transposed = true;
  return stored;
}

// cuBLASLt chooses its kernel without asking how the bias is aligned. And some
// of its kernels for unaligned halves round the GEMM before the bias is added.
bool IsAlignedForBias(const BlasCall& call, int64_t element) {
  int64_t offsets = reinterpret_cast<intptr_t>(call.gemm.c.data);
  if (element == 2) {
    for (const BlasMatrices& m : {call.a, call.b, call.out}) {
      offsets |= reinterpret_cast<intptr_t>(m.data) |
                 (m.rows | m.column_stride | m.batch_stride) * element;
    }
  }
  return offsets % 16 == 0;
}

std::optional<BlasCall> AsItStands(const GemmProblem& p) {
  const auto a = Operand(p.a, p.m, p.k, SizeOf(p.dtype));
  const auto b = Operand(p.b, p.k, p.n, SizeOf(p.dtype));
  const int64_t element = SizeOf(p.out_dtype());
  const auto out = ColumnMajor(p.out, p.m, p.n, element);
  if (!a || !b || !out) return std::nullopt;
  BlasCall call{p, *a, *b, *out, std::nullopt, nullptr};
  // BLAS adds only what has the dtype of `out`.
  if (!p.c.data || p.c_dtype() != p.out_dtype()) return call;
  if (p.beta == 1 && p.c.data != p.out.data && p.c.row_stride == element &&
      p.c.batch_stride == 0 && (p.n == 1 || p.c.column_stride == 0) &&
      IsAlignedForBias(call, element)) {
    call.bias = p.c.data;
  } else {
    call.c = ColumnMajor(p.c, p.m, p.n, element);
  }
  return call;
}

}  // namespace

std::optional<BlasCall> BlasCall::For(const GemmProblem& gemm) {
  if (gemm.k == 0) return std::nullopt;
  if (auto call = AsItStands(gemm.Transposed())) return call;
  return AsItStands(gemm);
}

}  // namespace infini::ops::gpu
