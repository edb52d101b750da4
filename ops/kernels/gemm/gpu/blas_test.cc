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

Product ProductOf(int64_t rows, int64_t columns, int64_t depth, Layout a,
                  Layout b, Layout c, Layout out) {
  Product product{};
  product.dtype = DataType::kFloat32;
  product.batch = 2;
  product.rows = rows;
  product.columns = columns;
  product.depth = depth;
  product.a = Place(0, a, rows, depth);
  product.b = Place(1, b, depth, columns);
  product.c = Place(2, c, rows, columns);
  product.out = Place(3, out, rows, columns);
  product.alpha = product.beta = 1;
  return product;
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
          BlasCall::For(ProductOf(sizes[shape % 3], sizes[shape / 3 % 3],
                                  sizes[shape / 9], a, b, c, out));
      ASSERT_TRUE(call || a > kColumnMajor || b > kColumnMajor ||
                  out > kColumnMajor);
      if (!call) continue;
      const Product& p = call->product;
      ExpectSame(call->a, p.a, p.rows, p.depth);
      ExpectSame(call->b, p.b, p.depth, p.columns);
      ExpectSame(call->out, p.out, p.rows, p.columns);
      ASSERT_FALSE(call->out.transposed);
      if (call->c) ExpectSame(*call->c, p.c, p.rows, p.columns);
      for (int64_t i = 0; call->bias && i < p.rows; ++i)
        ASSERT_TRUE(call->bias + i * kElement == p.c.At(1, i, p.columns - 1));
    }
  }
}

TEST(BlasCallTest, FusesALayersBiasUnlessItIsScaled) {
  for (const int64_t rows : {1, 5}) {
    Product product =
        ProductOf(rows, 4, 3, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
    EXPECT_TRUE(BlasCall::For(product)->bias == product.c.data);
    product.beta = 2;
    EXPECT_TRUE(BlasCall::For(product)->bias == nullptr);
    EXPECT_EQ(BlasCall::For(product)->lacks_addend(), rows > 1);
  }
}

TEST(BlasCallTest, DoesNotFuseABiasThatIsUnaligned) {
  Product product =
      ProductOf(5, 4, 3, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
  product.c.data += kElement;
  EXPECT_TRUE(BlasCall::For(product)->lacks_addend());
}

TEST(BlasCallTest, FusesABiasOfHalvesOnlyIfAllOperandsAreAligned) {
  for (const int64_t depth : {16, 17}) {
    Product product =
        ProductOf(5, 8, depth, kRowMajor, kColumnMajor, kOneRow, kRowMajor);
    product.dtype = DataType::kBFloat16;
    product.a = {memory[0], 0, 2 * depth, 2};
    product.b = {memory[1], 0, 2, 2 * depth};
    product.c = {memory[2], 0, 0, 2};
    product.out = {memory[3], 0, 16, 2};
    EXPECT_EQ(BlasCall::For(product)->bias != nullptr, depth == 16);
  }
}

}  // namespace
}  // namespace infini::ops::gpu
