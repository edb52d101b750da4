#include "ops/common/product/gpu/blas.h"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace infini::ops::gpu {
namespace {

constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

// cuBLASLt chooses its kernel without asking how the bias is aligned.
constexpr uintptr_t kBiasAlignment = 16;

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

std::optional<BlasMatrices> Factor(const Matrices& matrices, int64_t rows,
                                   int64_t columns, int64_t element) {
  if (auto plain = ColumnMajor(matrices, rows, columns, element)) return plain;
  auto stored = ColumnMajor(matrices.Transposed(), columns, rows, element);
  if (stored) stored->transposed = true;
  return stored;
}

std::optional<BlasCall> AsItStands(const Product& p) {
  const int64_t element = SizeOf(p.dtype);
  const auto a = Factor(p.a, p.rows, p.depth, element);
  const auto b = Factor(p.b, p.depth, p.columns, element);
  const auto out = ColumnMajor(p.out, p.rows, p.columns, element);
  if (!a || !b || !out) return std::nullopt;
  BlasCall call{p, *a, *b, *out, std::nullopt, nullptr};
  if (!p.c.data) return call;
  if (p.beta == 1 && p.c.data != p.out.data && p.c.row_stride == element &&
      p.c.batch_stride == 0 && (p.columns == 1 || p.c.column_stride == 0) &&
      reinterpret_cast<uintptr_t>(p.c.data) % kBiasAlignment == 0) {
    call.bias = p.c.data;
  } else {
    call.c = ColumnMajor(p.c, p.rows, p.columns, element);
  }
  return call;
}

}  // namespace

std::optional<BlasCall> BlasCall::For(const Product& product) {
  if (product.depth == 0) return std::nullopt;
  if (auto call = AsItStands(product.Transposed())) return call;
  return AsItStands(product);
}

}  // namespace infini::ops::gpu
