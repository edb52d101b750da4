#include <gtest/gtest.h>
#include <infini/ops/rms_norm.h>
#include <infini/ops/rotary_embedding.h>
#include <infini/ops/scaled_fp8_quant.h>
#include <infini/ops/scaled_int8_quant.h>
#include <infini/ops/softmax.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

constexpr int64_t kRows = 3, kWidth = 131;

// The sum of `function` over the row of element `index`.
template <class Function>
double RowSum(const Array& array, int64_t index, Function function) {
  const int64_t first = index - index % kWidth;
  return SumOf(kWidth, [&](int64_t j) { return function(array[first + j]); });
}

TEST(NormTest, RmsNorm) {
  for (const DataType dtype : kFloatTypes) {
    Array x = Array::Random({kRows, kWidth}, dtype), out = x;
    Array weight = Array::Random({kWidth}, dtype);
    ASSERT_TRUE(IsOk(RmsNorm::Call(x.view(), weight.view(), 1e-5, out.view())));
    EXPECT_TRUE(IsNear(out, [&](int64_t i) {
      const double squares = RowSum(x, i, [](double v) { return v * v; });
      return x[i] / std::sqrt(squares / kWidth + 1e-5) * weight[i % kWidth];
    }));
  }
}

TEST(SoftmaxTest, HidesMinusInfinityAndSpreadsNan) {
  for (const DataType dtype : kFloatTypes) {
    Array x = Array::Random({kRows, kWidth}, dtype, 6), out = x;
    x.Set(5, -INFINITY);
    x.Set(kWidth + 7, NAN);
    Softmax::Params params;
    params.input = x.view();
    params.out = out.view();
    ASSERT_TRUE(IsOk(Softmax::Call(params)));
    const auto wanted = [&](int64_t i) {
      return std::exp(x[i]) /
             RowSum(x, i, [](double v) { return std::exp(v); });
    };
    EXPECT_TRUE(IsNear(out, wanted, 1e-6));
  }
}

TEST(RopeTest, RotatesHalvesOrNeighbours) {
  constexpr int64_t kHead = 36, kPairs = kHead / 2;
  for (const DataType dtype : kFloatTypes) {
    for (const bool is_neox : {false, true}) {
      const Array before = Array::Random({kRows, 2, kHead}, dtype);
      Array query = before, table = Array::Random({9, kHead}, dtype);
      Array positions({kRows}, DataType::kInt64,
                      [](int64_t token) { return 8 - 3 * token; });
      RotaryEmbedding::Params params;
      params.positions = positions.view();
      params.query = query.view();
      params.cos_sin_cache = table.view();
      params.head_size = kHead;
      params.is_neox = is_neox;
      ASSERT_TRUE(IsOk(RotaryEmbedding::Call(params)));
      EXPECT_TRUE(IsNear(query, [&](int64_t i) {
        const int64_t j = i % kHead, gap = is_neox ? kPairs : 1;
        const bool is_second = j / gap % 2;
        const int64_t at =
            positions[i / (2 * kHead)] * kHead + (is_neox ? j % kPairs : j / 2);
        const double other = is_second ? before[i - gap] : -before[i + gap];
        return before[i] * table[at] + other * table[at + kPairs];
      }));
    }
  }
}

TEST(QuantizationTest, Int8SaturatesAndZeroesNan) {
  Array x({kRows, kWidth}, DataType::kFloat32,
          [](int64_t i) { return i == 9 ? NAN : (i - 200) * 0.375; });
  Array scale({1}, DataType::kFloat32, [](int64_t) { return 0.5; });
  Array out({kRows, kWidth}, DataType::kInt8);
  Array scales({kRows, 1}, DataType::kFloat32);
  ASSERT_TRUE(IsOk(ScaledInt8Quant::Call(x.view(), scale.view(), out.view(),
                                         scales.view())));
  EXPECT_TRUE(IsRounded(out, [&](int64_t i) {
    return i == 9 ? 0 : std::clamp(x[i] * 2, -128.0, 127.0);
  }));
}

TEST(QuantizationTest, Float8FindsEachRowsScale) {
  for (const DataType dtype : kFloatTypes) {
    Array x = Array::Random({kRows, kWidth}, dtype, 100);
    for (int64_t row = 0; row < kRows; ++row)
      x.Set(row * (kWidth + 60), -(448 << row));
    Array out({kRows, kWidth}, DataType::kFloat8E4M3);
    Array scales({kRows, 1}, DataType::kFloat32);
    ScaledFp8Quant::Params params;
    params.input = x.view();
    params.out = out.view();
    params.scale_out = scales.view();
    ASSERT_TRUE(IsOk(ScaledFp8Quant::Call(params)));
    EXPECT_TRUE(IsNear(scales, [](int64_t row) { return 1 << row; }));
    EXPECT_TRUE(
        IsRounded(out, [&](int64_t i) { return x[i] / scales[i / kWidth]; }));
  }
}

}  // namespace
}  // namespace infini::ops
