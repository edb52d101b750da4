// ATen from C++: a spread of argument types through the bridge.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <thread>
#include <vector>

#include "infini/ops.h"

namespace infini::ops {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::FloatNear;
using ::testing::HasSubstr;

MATCHER(IsOk, "") { return arg.ok(); }

class BridgeTest : public ::testing::Test {
 protected:
  // Returns an output of this shape, which `out_` holds.
  Tensor Out(const Tensor::Shape& shape) {
    out_.assign(Tensor(nullptr, shape).numel(), -7);
    return {out_.data(), shape};
  }

  const std::vector<float> data_ = {1, -2, 3, -4, 5, -6};
  const Tensor x_{data_.data(), {2, 3}};
  std::vector<float> out_;
};

TEST_F(BridgeTest, TensorsAndScalars) {
  for (int call = 0; call < 2; ++call) {  // The first takes another way.
    EXPECT_THAT(Abs::Call(x_, Out({2, 3})), IsOk());
    EXPECT_THAT(out_, ElementsAre(1, 2, 3, 4, 5, 6));
    EXPECT_THAT(Sub::Call(x_, x_, 0.5, Out({2, 3})), IsOk());
    EXPECT_THAT(out_, ElementsAre(0.5, -1, 1.5, -2, 2.5, -3));
    EXPECT_THAT(Sub::Call(x_, 1, Out({2, 3})), IsOk());
    EXPECT_THAT(out_, ElementsAre(0, -3, 2, -5, 4, -7));
    EXPECT_THAT(Clamp::Call(x_, std::nullopt, 2, Out({2, 3})), IsOk());
    EXPECT_THAT(out_, ElementsAre(1, -2, 2, -4, 2, -6));
  }
}

TEST_F(BridgeTest, TheManualsExample) {
  const float ones[] = {1, 1, 1};
  const Tensor x{data_.data(), {1, 3}}, weight{ones, {3}}, out = Out({1, 3});
  void* const stream = nullptr;
#include "tests/docs/torch_0.inc"
  EXPECT_THAT(status, IsOk());
  EXPECT_THAT(out_[2], FloatNear(3 / std::sqrt(14 / 3.0), 1e-4));
}

TEST_F(BridgeTest, ListsOptionalsTextsAndDtypes) {
  EXPECT_THAT(Sum::Call(x_, {0}, true, std::nullopt, Out({1, 3})), IsOk());
  EXPECT_THAT(out_, ElementsAre(-3, 3, -3));
  double total = 0;
  const Tensor wide{&total, {}, DataType::kFloat64};
  EXPECT_THAT(
      Sum::Call(x_, std::vector<int>{0, 1}, false, DataType::kFloat64, wide),
      IsOk());
  EXPECT_EQ(total, -3);
  EXPECT_THAT(Div::Call(x_, 2, "floor", Out({2, 3})), IsOk());
  EXPECT_THAT(out_, ElementsAre(0, -1, 1, -2, 2, -3));
  EXPECT_THAT(Stack::Call({x_, x_}, 2, Out({2, 3, 2})), IsOk());
  EXPECT_THAT(out_, ElementsAre(1, 1, -2, -2, 3, 3, -4, -4, 5, 5, -6, -6));
  const int64_t columns[] = {2, 0};
  EXPECT_THAT(Index::Call(x_, {Tensor(), {columns, {2}, DataType::kInt64}},
                          Out({2, 2})),
              IsOk());
  EXPECT_THAT(out_, ElementsAre(3, 1, -6, -4));
  float edges[3];
  EXPECT_THAT(Histogram::Call(x_, 2, std::nullopt, std::vector{0.0, 8.0}, false,
                              Out({2}), {edges, {3}}),
              IsOk());
  EXPECT_THAT(out_, ElementsAre(2, 1));
  EXPECT_THAT(edges, ElementsAre(0, 4, 8));
  EXPECT_THAT(UpsampleNearest1d::Call({data_.data(), {1, 1, 2}}, {4}, 2.0,
                                      Out({1, 1, 4})),
              IsOk());
  EXPECT_THAT(out_, ElementsAre(1, 1, -2, -2));
}

TEST_F(BridgeTest, AnIntegerIsNotTakenForABool) {
  EXPECT_THAT(Var::Call(x_, {0, 1}, true, false, Out({})), IsOk());
  EXPECT_THAT(out_[0], FloatEq(89.5 / 5));
  EXPECT_THAT(Var::Call(x_, std::nullopt, 2, false, Out({})), IsOk());
  EXPECT_THAT(out_[0], FloatEq(89.5 / 4));
}

TEST_F(BridgeTest, SeveralOutputsInPlaceAndComposedForms) {
  int64_t places[2];
  EXPECT_THAT(Max::Call(x_, 1, Out({2}), {places, {2}, DataType::kInt64}),
              IsOk());
  EXPECT_THAT(out_, ElementsAre(3, 5));
  EXPECT_THAT(places, ElementsAre(2, 1));
  EXPECT_THAT(PowInPlace::Call({out_.data(), {2}}, 2), IsOk());
  EXPECT_THAT(out_, ElementsAre(9, 25));
  const float zero = 0;
  const Tensor zeros{&zero, {2, 3}, DataType::kFloat32, {}, {0, 0}};
  EXPECT_THAT(MseLoss::Call(x_, zeros, std::nullopt, std::nullopt, std::nullopt,
                            "sum", Out({})),
              IsOk());
  EXPECT_THAT(out_, ElementsAre(91));
  float weight, bias;
  const Tensor image{data_.data(), {1, 1, 2, 3}};
  EXPECT_THAT(
      InternalSlowConv2dBackward::Call(
          image, image, {data_.data(), {1, 1, 1, 1}}, {1, 1}, {1, 1}, {0, 0},
          Out({1, 1, 2, 3}), {&weight, {1, 1, 1, 1}}, {&bias, {1}}),
      IsOk());
  EXPECT_EQ(weight, 91);
  EXPECT_EQ(bias, -3);
}

TEST_F(BridgeTest, NegativeStridesAndOutputsWithGaps) {
  const Tensor reversed{&data_.back(), {6}, DataType::kFloat32, {}, {-1}};
  for (int call = 0; call < 2; ++call) {
    out_.assign(5, -7);
    EXPECT_THAT(
        NarrowCopy::Call(reversed, 0, 0, 3,
                         {&out_.back(), {3}, DataType::kFloat32, {}, {-2}}),
        IsOk());
    EXPECT_THAT(out_, ElementsAre(-4, -7, 5, -7, -6));
  }
}

TEST_F(BridgeTest, FailuresAreStatusValues) {
  const Status resized = Abs::Call(x_, Out({7}));
  EXPECT_EQ(resized.message(), "abs: `out` must have shape (2, 3), got (7,)");
  EXPECT_THAT(out_, Each(-7));
  const Status thrown = Cumsum::Call(x_, 5, Out({2, 3}));
  EXPECT_EQ(thrown.code(), StatusCode::kOutOfRange);
  EXPECT_THAT(thrown.message(), HasSubstr("cumsum: Dimension out of range"));
  EXPECT_EQ(Mm::Call(x_, x_, Out({2, 3})).code(), StatusCode::kRuntimeError);
  EXPECT_THAT(Abs::Call(x_, x_).message(), HasSubstr("must be writable"));
  EXPECT_THAT(Abs::Call(x_, Tensor()).message(),
              HasSubstr("`out` must be a tensor"));
  EXPECT_THAT(Stack::Call({x_, Tensor()}, Out({2, 2, 3})).message(),
              HasSubstr("expected a tensor"));
  EXPECT_EQ(Abs::Call(Handle(), Config(0), x_, Out({2, 3})).code(),
            StatusCode::kUnimplemented);
  const Tensor far{out_.data(), {6}, DataType::kFloat32, Device::Type::kAscend};
  EXPECT_THAT(Abs::Call(far, far).message(), HasSubstr("cannot run on ascend"));
}

TEST_F(BridgeTest, ChecksWhatTorchTrusts) {
  float mean[3], scale[3];
  EXPECT_EQ(NativeBatchNorm::Call(x_, {data_.data(), {2}}, Tensor(), Tensor(),
                                  Tensor(), true, 0.1, 1e-5, Out({2, 3}),
                                  {mean, {3}}, {scale, {3}})
                .message(),
            "native_batch_norm: `weight` must have shape (3,), got (2,)");
  const Tensor image{data_.data(), {1, 2, 3}}, pooled{data_.data(), {1, 1, 2}};
  const int64_t places[] = {0, 5, 6};
  const auto unpool = [&](int64_t step) {
    return AdaptiveMaxPool2dBackward::Call(
        pooled, image, {places, {1, 1, 2}, DataType::kInt64, {}, {0, 0, step}},
        Out({1, 2, 3}));
  };
  EXPECT_THAT(unpool(1), IsOk());
  EXPECT_THAT(out_, ElementsAre(1, 0, 0, 0, 0, -2));
  EXPECT_THAT(unpool(2).message(), HasSubstr("from 0 to 5, got 6"));
  EXPECT_THAT(out_, Each(-7));
}

TEST_F(BridgeTest, AnOperatorObjectServesThreadsAndOneGeometry) {
  const StatusOr<Neg> neg = Neg::Make(x_, Out({2, 3}));
  ASSERT_THAT(neg.status(), IsOk());
  EXPECT_EQ(neg->implementation_index(), kAtenImplementation);
  EXPECT_THAT(out_, Each(-7));
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int call = 0; call < 50; ++call) {
        float out[6];
        EXPECT_THAT((*neg)(x_, {out, {2, 3}}), IsOk());
        EXPECT_THAT(out, ElementsAre(-1, 2, -3, 4, -5, 6));
        if (call % 9 == 0) Neg::clear_cache();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(Neg::cache_size(), 1u);
  EXPECT_THAT((*neg)(x_, Out({3, 2})).message(),
              HasSubstr("`out` must be what"));
}

TEST_F(BridgeTest, NativeOperatorsHaveImplementation8) {
  EXPECT_THAT(RmsNorm::active_implementation_indices(Device::Type::kCpu),
              ElementsAre(0, 8));
  const auto expect_alike = [&](const Tensor::Shape& shape, auto call) {
    ASSERT_THAT(call(Config(), Out(shape)), IsOk());
    const std::vector<float> native = out_;
    ASSERT_THAT(call(Config(kAtenImplementation), Out(shape)), IsOk());
    EXPECT_THAT(out_, ::testing::Pointwise(FloatNear(1e-5), native));
  };
  expect_alike({2, 3}, [&](const Config& config, const Tensor& out) {
    return RmsNorm::Call(Handle(), config, x_, std::nullopt, 1e-5, out);
  });
  expect_alike({2, 3}, [&](const Config& config, const Tensor& out) {
    return Add::Call(Handle(), config, x_, 3, 2, out);
  });
  const int32_t starts[] = {0, 2};
  const Tensor tokens{data_.data(), {2, 1, 3}},
      lengths{starts, {2}, DataType::kInt32};
  expect_alike({2, 1, 3}, [&](const Config& config, const Tensor& out) {
    return FlashAttnVarlenFunc::Call(Handle(), config, tokens, tokens, tokens,
                                     lengths, lengths, 2, 2, out);
  });
  const Tensor cache{data_.data(), {1, 2, 1, 3}};
  expect_alike({1, 2, 1, 3}, [&](const Config& config, const Tensor& out) {
    return FlashAttnWithKvcache::Call(Handle(), config, cache, cache, cache,
                                      out);
  });
  int32_t drawn[2];
  EXPECT_THAT(
      TopKTopPSamplingFromLogits::Call(
          Handle(), Config(kAtenImplementation), x_, 1, 0.9, std::nullopt,
          "joint", true, true, UINT64_MAX, 0, {drawn, {2}, DataType::kInt32}),
      IsOk());
  EXPECT_THAT(drawn, ElementsAre(2, 1));
}

}  // namespace
}  // namespace infini::ops
