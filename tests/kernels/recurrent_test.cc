#include <gtest/gtest.h>
#include <infini/ops/causal_conv1d_update.h>
#include <infini/ops/selective_state_update.h>

#include <cmath>
#include <cstdint>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

TEST(RecurrentTest, CausalConvolutionTakesAStep) {
  constexpr int64_t kChannels = 37, kPast = 3;
  for (const DataType dtype : kFloatTypes) {
    const Array before = Array::Random({1, kChannels, kPast}, dtype);
    Array state = before, x = Array::Random({1, kChannels}, dtype), out = x;
    Array weight = Array::Random({kChannels, kPast + 1}, dtype);
    CausalConv1dUpdate::Params params;
    params.x = x.view();
    params.conv_state = state.view();
    params.weight = weight.view();
    params.out = out.view();
    ASSERT_TRUE(IsOk(CausalConv1dUpdate::Call(params)));
    const auto window = [&](int64_t channel, int64_t j) {
      return j < kPast ? before[channel * kPast + j] : x[channel];
    };
    EXPECT_TRUE(IsNear(out, [&](int64_t channel) {
      return SumOf(kPast + 1, [&](int64_t j) {
        return window(channel, j) * weight[channel * (kPast + 1) + j];
      });
    }));
    EXPECT_TRUE(IsRounded(
        state, [&](int64_t i) { return window(i / kPast, i % kPast + 1); }));
  }
}

TEST(RecurrentTest, MambaTakesAStep) {
  constexpr int64_t kP = 21, kN = 19;
  for (const DataType dtype : kFloatTypes) {
    const Array before = Array::Random({1, kP, kN}, DataType::kFloat32);
    Array state = before, a = Array::Random({kP, kN}, DataType::kFloat32);
    Array x = Array::Random({1, kP}, dtype), out = x;
    Array dt = Array::Random({1, kP}, dtype);
    Array b = Array::Random({1, kN}, dtype), c = Array::Random({1, kN}, dtype);
    SelectiveStateUpdate::Params params;
    params.state = state.view();
    params.x = x.view();
    params.dt = dt.view();
    params.A = a.view();
    params.B = b.view();
    params.C = c.view();
    params.dt_softplus = true;
    params.out = out.view();
    ASSERT_TRUE(IsOk(SelectiveStateUpdate::Call(params)));
    const auto after = [&](int64_t i) {
      const double step = std::log1p(std::exp(dt[i / kN]));
      return std::exp(a[i] * step) * before[i] + step * x[i / kN] * b[i % kN];
    };
    EXPECT_TRUE(IsNear(state, after));
    EXPECT_TRUE(IsNear(out, [&](int64_t p) {
      return SumOf(kN, [&](int64_t n) { return after(p * kN + n) * c[n]; });
    }));
  }
}

}  // namespace
}  // namespace infini::ops
