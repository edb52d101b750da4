#include "ops/kernels/gemm/gpu/blas.h"

#include <gtest/gtest.h>

#include <cstdint>

namespace infini::ops::gpu {
namespace {

constexpr int64_t kElement = sizeof(float);

enum Layout { kRowMajor, kColumnMajor, kOneRow, kEveryOther, kRowsReversed };

alignas(16) char memory[4][1 << 13];

Matrices Place(int index, Layout layout, int64_t rows, int64_t columns) {
  const int64_t strides[][2] = {
      {columns + 1, 1}, {1, rows + 2}, {0, 1}, {2 * columns, 2}, {-columns, 1}};
  const auto bytes = [](int64_t size, int64_t stride) {
    return (size > 1 ? stride : 1) * kElement;
  };
  return {memory[index] + 2048, layout == kOneRow ? 0 : 1024,
          bytes(rows, strides[layout][0]), bytes(columns, strides[layout][1])};
}

GemmProblem GemmOf(int64_t rows, int64_t columns, int64_t depth, Layout a,
                   Layout b, Layout c, Layout out) {
  GemmProblem gemm{};
  gemm.dtype = DataType::kFloat32;
  gemm.batch = 2;
  gemm.m = rows;
  gemm.n = columns;
  gemm.k = depth;
  gemm.a = Place(0, a, rows, depth);
  gemm.b = Place(1, b, depth, columns);
  gemm.c = Place(2, c, rows, columns);
  gemm.out = Place(3, out, rows, columns);
  gemm.alpha = gemm.beta = 1;
  return gemm;
}

// Expects BLAS to find each element of the second matrix where it is.
void ExpectSame(const BlasMatrices& blas, const Matrices& matrices,
                int64_t rows, int64_t columns) {
  ASSERT_EQ(blas.transposed ? blas.columns : blas.rows, rows);
  ASSERT_EQ(blas.transposed ? blas.rows : blas.columns, columns);
  ASSERT_GE(blas.column_stride, blas.rows);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t index = blas.transposed ? j + i * blas.column_stride
                                            : i + j * blas.column_stride;
      ASSERT_TRUE(blas.data + (blas.batch_stride + index) * kElement ==
                  matrices.At(1, i, j));
    }
  }
}

TEST(BlasCallTest, AddressesTheSameElementsInEveryLayoutThatItTakes) {
  const int64_t sizes[] = {1, 3, 4};
  for (int shape = 0; shape < 27; ++shape) {
    for (int code = 0; code < 625; ++code) {
      const Layout a = Layout(code % 5), b = Layout(code / 5 % 5),
                   c = Layout(code / 25 % 5), out = Layout(code / 125);
      const auto call =
          BlasCall::For(GemmOf(sizes[shape % 3], sizes[shape / 3 % 3],
                               sizes[shape / 9], a, b, c, out));
      ASSERT_TRUE(call || a > kColumnMajor || b > kColumnMajor ||
                  out > kColumnMajor);
      if (!call) continue;
      const GemmProblem& p = call->gemm;
      ExpectSame(call->a, p.a, p.m, p.k);
      ExpectSame(call->b, p.b, p.k, p.n);
      ExpectSame(call->out, p.out, p.m, p.n);
      ASSERT_FALSE(call->out.transposed);
      if (call->c) ExpectSame(*call->c, p.c, p.m, p.n);
      for (int64_t i = 0; call->bias && i < p.m; ++i)
        ASSERT_TRUE(call->bias + i * kElement == p.c.At(1, i, p.n - 1));
    }
  }
}

TEST(BlasCallTest, FusesALayersBiasUnlessItIsScaled) {
  for (const int64_t rows : {1, 5}) {
    GemmProblem gemm =
        GemmOf(rows, 4, 3, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
    EXPECT_TRUE(BlasCall::For(gemm)->bias == gemm.c.data);
    gemm.beta = 2;
    EXPECT_TRUE(BlasCall::For(gemm)->bias == nullptr);
    EXPECT_EQ(BlasCall::For(gemm)->lacks_addend(), rows > 1);
  }
}

TEST(BlasCallTest, DoesNotFuseABiasThatIsUnaligned) {
  GemmProblem gemm =
      GemmOf(5, 4, 3, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
  gemm.c.data += kElement;
  EXPECT_TRUE(BlasCall::For(gemm)->lacks_addend());
}

TEST(BlasCallTest, FusesABiasOfHalvesOnlyIfAllOperandsAreAligned) {
  for (const int64_t depth : {16, 17}) {
    GemmProblem gemm =
        GemmOf(5, 8, depth, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
    gemm.dtype = DataType::kBFloat16;
    gemm.a = {memory[0], 0, 2 * depth, 2};
    gemm.b = {memory[1], 0, 2, 2 * depth};
    gemm.c = {memory[2], 0, 0, 2};
    gemm.out = {memory[3], 0, 16, 2};
    EXPECT_EQ(BlasCall::For(gemm)->bias != nullptr, depth == 16);
  }
}

TEST(BlasCallTest, AddsOnlyAFloat32BiasToAFloat32OutputOfHalves) {
  GemmProblem gemm =
      GemmOf(5, 8, 17, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
  gemm.dtype = DataType::kBFloat16;
  gemm.a = {memory[0], 0, 34, 2};
  gemm.b = {memory[1], 0, 2, 34};
  gemm.is_c_wide = gemm.is_out_wide = true;
  EXPECT_EQ(BlasCall::For(gemm)->out.column_stride, 9);
  EXPECT_TRUE(BlasCall::For(gemm)->bias == gemm.c.data);
  gemm.is_c_wide = false;
  EXPECT_TRUE(BlasCall::For(gemm)->lacks_addend());
}

}  // namespace
}  // namespace infini::ops::gpu
