#include <gtest/gtest.h>
#include <infini/ops/conv2d.h>
#include <infini/ops/linear.h>
#include <infini/ops/lora_expand.h>
#include <infini/ops/lora_shrink.h>

#include <cstdint>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

// One row, a few, and enough for panels.
constexpr int64_t kRowCounts[] = {1, 5, 70};

TEST(GemmTest, Linear) {
  constexpr int64_t kN = 51, kK = 301;
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t m : kRowCounts) {
      Array x = Array::Random({m, kK}, dtype), out({m, kN}, dtype);
      Array weight = Array::Random({kN, kK}, dtype);
      Array bias = Array::Random({kN}, dtype);
      ASSERT_TRUE(
          IsOk(Linear::Call(x.view(), weight.view(), bias.view(), out.view())));
      const auto wanted = [&](int64_t i) {
        return bias[i % kN] + SumOf(kK, [&](int64_t k) {
                 return x[i / kN * kK + k] * weight[i % kN * kK + k];
               });
      };
      EXPECT_TRUE(IsNear(out, wanted, 1e-4));
    }
  }
}

TEST(ConvolutionTest, Conv2d) {
  constexpr int64_t kIn = 5, kOut = 19, kSide = 12, kOutSide = kSide - 2;
  for (const DataType dtype : kFloatTypes) {
    Array x = Array::Random({1, kIn, kSide, kSide}, dtype);
    Array weight = Array::Random({kOut, kIn, 3, 3}, dtype);
    Array out({1, kOut, kOutSide, kOutSide}, dtype);
    Conv2d::Params params;
    params.input = x.view();
    params.weight = weight.view();
    params.out = out.view();
    ASSERT_TRUE(IsOk(Conv2d::Call(params)));
    EXPECT_TRUE(IsNear(out, [&](int64_t i) {
      const int64_t column = i % kOutSide, row = i / kOutSide % kOutSide;
      const int64_t channel = i / (kOutSide * kOutSide);
      return SumOf(kIn * 9, [&](int64_t k) {
        return weight[channel * kIn * 9 + k] *
               x[(k / 9 * kSide + row + k / 3 % 3) * kSide + column + k % 3];
      });
    }));
  }
}

TEST(LoraTest, ShrinksAndExpands) {
  constexpr int64_t kAdapters = 2, kRank = 8, kWidth = 77;
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t tokens : kRowCounts) {
      Array x = Array::Random({tokens, kWidth}, dtype), out = x;
      Array a = Array::Random({kAdapters, kRank, kWidth}, dtype);
      Array b = Array::Random({kAdapters, kWidth, kRank}, dtype);
      Array middle({1, tokens, kRank}, dtype);
      Array adapters({tokens}, DataType::kInt32,
                     [](int64_t token) { return token % kAdapters; });
      // Each token's row of `input`, times its adapter's `n` x `k` matrix.
      const auto product = [](const Array& input, const Array& weights,
                              int64_t n, int64_t k) {
        return [&input, &weights, n, k](int64_t i) {
          return SumOf(k, [&](int64_t j) {
            return input[i / n * k + j] * weights[i % (kAdapters * n) * k + j];
          });
        };
      };

      LoraShrink::Params shrink;
      shrink.inputs = x.view();
      shrink.lora_a_weights = {a.view()};
      shrink.token_lora_mapping = adapters.view();
      shrink.output_tensor = middle.view();
      ASSERT_TRUE(IsOk(LoraShrink::Call(shrink)));
      EXPECT_TRUE(IsNear(middle, product(x, a, kRank, kWidth)));

      LoraExpand::Params expand;
      expand.inputs = middle.view();
      expand.lora_b_weights = {b.view()};
      expand.token_lora_mapping = adapters.view();
      expand.output_tensor = out.view();
      ASSERT_TRUE(IsOk(LoraExpand::Call(expand)));
      EXPECT_TRUE(IsNear(out, product(middle, b, kWidth, kRank)));
    }
  }
}

}  // namespace
}  // namespace infini::ops
