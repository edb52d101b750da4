#include <gtest/gtest.h>
#include <infini/ops/add.h>
#include <infini/ops/cast.h>
#include <infini/ops/gelu.h>
#include <infini/ops/silu_and_mul.h>

#include <cmath>
#include <cstdint>
#include <iterator>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

TEST(ElementwiseTest, AddsARowToAMatrix) {
  for (const DataType dtype : kFloatTypes) {
    Array a = Array::Random({5, 37}, dtype), b = Array::Random({37}, dtype);
    Array out({5, 37}, dtype);
    ASSERT_TRUE(IsOk(Add::Call(a.view(), b.view(), out.view())));
    EXPECT_TRUE(IsRounded(out, [&](int64_t i) { return a[i] + b[i % 37]; }));
  }
}

TEST(ElementwiseTest, CastsTiesSubnormalsAndSpecialValues) {
  constexpr double kSpecial[] = {NAN, INFINITY, -INFINITY, 0, 65520, 1e-40};
  Array input({4001}, DataType::kFloat32, [&](int64_t i) {
    if (i < static_cast<int64_t>(std::size(kSpecial))) return kSpecial[i];
    return std::ldexp(i % 2 ? i : -i, i % 53 - 38);
  });
  for (const DataType dtype : {DataType::kFloat16, DataType::kBFloat16,
                               DataType::kFloat8E4M3, DataType::kFloat8E5M2}) {
    Array narrow({4001}, dtype), wide({4001}, DataType::kFloat32);
    Cast::Params params;
    params.input = input.view();
    params.out = narrow.view();
    ASSERT_TRUE(IsOk(Cast::Call(params)));
    EXPECT_TRUE(IsRounded(narrow, [&](int64_t i) { return input[i]; }));
    params.input = narrow.view();
    params.out = wide.view();
    ASSERT_TRUE(IsOk(Cast::Call(params)));
    EXPECT_TRUE(IsRounded(wide, [&](int64_t i) { return narrow[i]; }));
  }
}

TEST(ActivationTest, SiluAndMul) {
  for (const DataType dtype : kFloatTypes) {
    Array input = Array::Random({2 * 301}, dtype, 8), out({301}, dtype);
    input.Set(0, NAN);
    input.Set(1, -200);
    input.Set(2, 200);
    ASSERT_TRUE(IsOk(SiluAndMul::Call(input.view(), out.view())));
    EXPECT_TRUE(IsNear(out, [&](int64_t i) {
      return input[i] / (1 + std::exp(-input[i])) * input[301 + i];
    }));
  }
}

TEST(ActivationTest, Gelu) {
  for (const DataType dtype : kFloatTypes) {
    Array input = Array::Random({301}, dtype, 8), out({301}, dtype);
    input.Set(0, NAN);
    ASSERT_TRUE(IsOk(Gelu::Call(input.view(), "none", out.view())));
    EXPECT_TRUE(IsNear(out, [&](int64_t i) {
      return input[i] * std::erfc(-input[i] / std::sqrt(2)) / 2;
    }));
  }
}

}  // namespace
}  // namespace infini::ops
