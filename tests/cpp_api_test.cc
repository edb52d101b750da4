#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <infini/ops.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <optional>
#include <thread>
#include <vector>

namespace infini::ops {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

// A tensor type that owns its values, as an engine's would.
struct Array {
  explicit Array(std::vector<float> values) : values(std::move(values)) {}

  float* data() { return values.data(); }
  const float* data() const { return values.data(); }
  std::vector<size_t> shape() const { return {values.size()}; }
  std::vector<int> strides() const { return {1}; }
  DataType dtype() const { return DataType::kFloat32; }
  Device device() const { return {}; }

  std::vector<float> values;
};

TEST(CallTest, TakesEveryFormAndTensorLikeTypes) {
  const Array a({1, 2});
  Array out({0, 0});
  ASSERT_TRUE(Add::Call(a, Array({10, 20}), out).ok());
  EXPECT_THAT(out.values, ElementsAre(11, 22));
  ASSERT_TRUE(Add::Call(Handle(), Config(), out, a, -2.0, out).ok());
  EXPECT_THAT(out.values, ElementsAre(9, 18));
  ASSERT_TRUE(Add::Call(a, 0.5, out).ok());
  EXPECT_THAT(out.values, ElementsAre(1.5, 2.5));
  ASSERT_TRUE(RmsNorm::Call(Array({3, -3}), a, 7.0, out).ok());
  EXPECT_THAT(out.values, ElementsAre(FloatEq(0.75), FloatEq(-1.5)));
  ASSERT_TRUE(RmsNorm::Call(Array({300, -300}), std::nullopt, out).ok());
  EXPECT_THAT(out.values, ElementsAre(FloatEq(1), FloatEq(-1)));
  ASSERT_TRUE(SiluAndMul::Call(Array({0, 100, 5, 2}), out).ok());
  EXPECT_THAT(out.values, ElementsAre(0, FloatEq(200)));
}

TEST(CallTest, TakesListsOptionalsTextAndDataTypes) {
  Array joined({0, 0, 0});
  const std::vector<Array> parts = {Array({-1}), Array({2, 3})};
  ASSERT_TRUE(Cat::Call(parts, 0, joined).ok());
  EXPECT_THAT(joined.values, ElementsAre(-1, 2, 3));
  ASSERT_TRUE(Cat::Call({parts[1], parts[0]}, joined).ok());
  EXPECT_THAT(joined.values, ElementsAre(2, 3, -1));

  Array out({0, 0});
  ASSERT_TRUE(Gelu::Call(Array({0, 50}), "tanh", out).ok());
  EXPECT_THAT(out.values, ElementsAre(0, 50));
  ASSERT_TRUE(Softmax::Call(Array({0, 500}), 0, std::nullopt, out).ok());
  EXPECT_THAT(out.values, ElementsAre(0, 1));
  ASSERT_TRUE(Softmax::Call(Array({7, 7}), -1, DataType::kFloat32, out).ok());
  EXPECT_THAT(out.values, Each(0.5));
  ASSERT_TRUE(Fill::Call(out, 3, out).ok());
  EXPECT_THAT(out.values, Each(3));

  int32_t token = -1;
  const Tensor logits(joined.data(), {1, 3}),
      drawn(&token, {1}, DataType::kInt32);
  const std::optional<int64_t> seed = 5;
  ASSERT_TRUE(TopKTopPSamplingFromLogits::Call(logits, 1, 0.9, std::nullopt,
                                               "joint", true, false, seed,
                                               std::nullopt, drawn)
                  .ok());
  EXPECT_EQ(token, 1);
}

TEST(CallTest, ArgmaxTopkAndLogSoftmaxTakeTorchsForms) {
  const Array logits({-500, 7, 3, 7});
  int64_t ids[2];
  ASSERT_TRUE(Argmax::Call(logits, Tensor(ids, {}, DataType::kInt64)).ok());
  ASSERT_TRUE(
      Argmax::Call(logits, 0, true, Tensor(ids + 1, {1}, DataType::kInt64))
          .ok());
  EXPECT_THAT(ids, Each(1));

  Array out({0, 0});
  const Tensor indices(ids, {2}, DataType::kInt64);
  ASSERT_TRUE(Topk::Call(logits, 2, out, indices).ok());
  EXPECT_THAT(ids, ElementsAre(1, 3));
  ASSERT_TRUE(Topk::Call(logits, 2, 0, false, true, out, indices).ok());
  EXPECT_THAT(out.values, ElementsAre(-500, 3));
  ASSERT_TRUE(LogSoftmax::Call(out, 0, out).ok());
  EXPECT_THAT(out.values, ElementsAre(-503, 0));
}

TEST(CallTest, ProductsTakeEveryFormAndTheirConfig) {
  const float a_data[] = {1, 2, 3, 4}, b_data[] = {1, 10, 100, 1000};
  float y_data[4];
  const Tensor a(a_data, {2, 2}), b(b_data, {2, 2}), y(y_data, {2, 2});
  ASSERT_TRUE(Gemm::Call(a, b, y).ok());
  EXPECT_THAT(y_data, ElementsAre(201, 2010, 403, 4030));
  ASSERT_TRUE(Gemm::Call(a, b, y, 2.0, -1.0, 1, std::nullopt, y).ok());
  EXPECT_THAT(y_data, ElementsAre(401, 4010, 401, 4010));
  ASSERT_TRUE(Linear::Call(a, b, Array({0.5, 5}), y).ok());
  EXPECT_THAT(y_data, ElementsAre(21.5, 2105, 43.5, 4305));

  Matmul::clear_cache();
  MatmulConfig config;
  for (const bool allow_tf32 : {false, true, false}) {
    config.allow_tf32 = allow_tf32;
    ASSERT_TRUE(Matmul::Call(Handle(), config, a, a, y).ok());
    EXPECT_THAT(y_data, ElementsAre(7, 10, 15, 22));
  }
  EXPECT_EQ(Matmul::cache_size(), 2);
}

TEST(CallTest, AttentionTakesAWindowAndOptionalOutputs) {
  // All scores are equal, so a query gets the mean of the values that it sees.
  const float zeros[3] = {}, values[] = {2, 4, 12};
  const int32_t starts_data[] = {0, 3};
  float out_data[3], lse_data[3];
  const Tensor q(zeros, {3, 1, 1}), v(values, {3, 1, 1}),
      starts(starts_data, {2}, DataType::kInt32), out(out_data, {3, 1, 1});
  ASSERT_TRUE(
      FlashAttnVarlenFunc::Call(q, q, v, starts, starts, 3, 3, out).ok());
  EXPECT_THAT(out_data, Each(FloatEq(6)));

  const auto attend = [&](const Integers& window, const Tensor& lse) {
    return FlashAttnVarlenFunc::Call(q, q, v, starts, starts, {}, {}, 3, 3, 0.0,
                                     std::nullopt, false, window, 0.0, false,
                                     false, out, lse, std::nullopt);
  };
  ASSERT_TRUE(attend({0, 1}, std::nullopt).ok());
  EXPECT_THAT(out_data, ElementsAre(3, 8, 12));
  ASSERT_TRUE(attend(std::vector{1, 0}, Tensor(lse_data, {1, 3})).ok());
  EXPECT_THAT(out_data, ElementsAre(2, 3, 8));
  EXPECT_THAT(lse_data,
              ElementsAre(0, FloatEq(std::log(2)), FloatEq(std::log(2))));
  EXPECT_THAT(attend({1, 2, 3}, {}).message(),
              HasSubstr("`window_size` must be (left, right), got (1, 2, 3)"));
}

TEST(ParamsTest, StartWithTheDefaultsAndHoldTheirOwnCopies) {
  Array a({1, 2}), out({0, 0});
  Add::Params add;
  add.input = Tensor(a);
  add.other = 10;
  add.out = out;
  const Add::Params copy = add;
  add.other = Tensor(a);
  add.alpha = 2;
  ASSERT_TRUE(Add::Call(copy).ok());
  EXPECT_THAT(out.values, ElementsAre(11, 12));
  const StatusOr<Add> op = Add::Make(add);
  ASSERT_TRUE(op.ok() && (*op)(add).ok());
  EXPECT_THAT(out.values, ElementsAre(3, 6));

  Array joined({0, 0, 0, 0});
  Cat::Params cat;
  cat.tensors = {out, a};
  cat.out = joined;
  ASSERT_TRUE(Cat::Call(Handle(), Config(), cat).ok());
  EXPECT_THAT(joined.values, ElementsAre(3, 6, 1, 2));

  EXPECT_EQ(RmsNorm::Call(RmsNorm::Params()).message(),
            "rms_norm: `input` must be a tensor, got none");
}

TEST(ParamsTest, NameTheArgumentsOfAttention) {
  const float zeros[3] = {}, values[] = {2, 4, 12};
  const int32_t starts[] = {0, 3};
  float out[3];
  FlashAttnVarlenFunc::Params params;
  params.q = params.k = Tensor(zeros, {3, 1, 1});
  params.v = Tensor(values, {3, 1, 1});
  params.cu_seqlens_q = params.cu_seqlens_k =
      Tensor(starts, {2}, DataType::kInt32);
  params.out = Tensor(out, {3, 1, 1});
  ASSERT_TRUE(FlashAttnVarlenFunc::Call(params).ok());
  EXPECT_THAT(out, Each(FloatEq(6)));
  params.window_size = {0, 1};
  ASSERT_TRUE(FlashAttnVarlenFunc::Call(params).ok());
  EXPECT_THAT(out, ElementsAre(3, 8, 12));
}

TEST(CallTest, SwigluAndAddRmsNormWorkOutOfPlace) {
  Array out({0, 0}), sum({0, 0});
  ASSERT_TRUE(Swiglu::Call(Array({5, 2}), Array({0, 100}), out).ok());
  EXPECT_THAT(out.values, ElementsAre(0, FloatEq(200)));
  ASSERT_TRUE(
      AddRmsNorm::Call(out, Array({-300, 100}), Array({1, 2}), out, sum).ok());
  EXPECT_THAT(sum.values, ElementsAre(-300, FloatEq(300)));
  EXPECT_THAT(out.values, ElementsAre(FloatEq(-1), FloatEq(2)));
  const Tensor column(out.data(), {2, 1});
  ASSERT_TRUE(CausalSoftmax::Call(column, column).ok());
  EXPECT_THAT(out.values, ElementsAre(0, 1));
}

TEST(CallTest, RanksEightAndNineWork) {
  for (const int rank : {8, 9}) {
    const int count = 1 << rank;
    std::vector<float> input(count), out(count);
    std::iota(input.begin(), input.end(), 0);
    const std::vector<int> shape(rank, 2);
    std::vector<int> reversed(rank);
    for (int dim = 0; dim < rank; ++dim) reversed[dim] = 1 << dim;
    const Tensor permuted(input.data(), shape, DataType::kFloat32, {},
                          reversed);
    ASSERT_TRUE(Add::Call(permuted, 1, Tensor(out.data(), shape)).ok());
    for (int index = 0; index < count; ++index) {
      int mirrored = 0;
      for (int bit = 0; bit < rank; ++bit)
        mirrored |= (index >> bit & 1) << (rank - 1 - bit);
      ASSERT_EQ(out[index], mirrored + 1);
    }
  }
}

TEST(CallTest, RefusesViewsThatMakeNoSense) {
  float data[2] = {};
  const Tensor out{data, {1}};
  const auto failure = [&](const Tensor& input) {
    return Add::Call(input, 1, out).message();
  };
  EXPECT_THAT(failure({}), HasSubstr("`input` must be a tensor"));
  EXPECT_THAT(failure({nullptr, {1}}), HasSubstr("null pointer"));
  EXPECT_THAT(failure({data, {-1}}), HasSubstr("no negative size"));
  EXPECT_THAT(failure({data, std::vector(65, 1)}),
              HasSubstr("at most 64 dimensions"));
  EXPECT_THAT(failure({data, {1LL << 62, 4}}),
              HasSubstr("at most 2^56 elements"));
  EXPECT_THAT(failure({data, {1}, DataType::kFloat32, {}, {1, 1}}),
              HasSubstr("a stride per dimension"));
  EXPECT_THAT(failure({data, {1}, static_cast<DataType>(99)}),
              HasSubstr("got unknown"));
  const Array read_only({0});
  EXPECT_EQ(Add::Call(out, 1, read_only).message(),
            "add: `out` must be writable, got a read-only tensor");
  EXPECT_THAT(data, Each(0));
}

TEST(MakeTest, RunsOnlyOnTheGeometryThatItWasMadeFor) {
  Array a({1, 2}), b({3, 4}), longer({1, 2, 3});
  Add::clear_cache();
  const StatusOr<Add> op = Add::Make(Config(kNativeImplementation), a, a, a);
  ASSERT_TRUE(op.ok());
  EXPECT_THAT(a.values, ElementsAre(1, 2));
  ASSERT_TRUE((*op)(a, b, 2, b).ok());
  EXPECT_THAT(b.values, ElementsAre(7, 10));
  EXPECT_THAT((*op)(longer, longer, longer).message(),
              HasSubstr("was made for"));
  EXPECT_EQ(Add::cache_size(), 0);
}

// Long enough to use the thread pool.
bool CountsTo(int steps, int size) {
  Array x{std::vector<float>(size)};
  for (int i = 0; i < steps; ++i) {
    if (!Add::Call(x, 1, x).ok()) return false;
  }
  return x.values == std::vector<float>(size, steps);
}

TEST(ThreadsTest, CallersShareThePoolWhileItsSizeChanges) {
  std::vector<std::thread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([i] {
      for (int round = 1; round <= 10; ++round) {
        EXPECT_TRUE(set_num_threads((i + round) % 5 + 1).ok());
        EXPECT_TRUE(CountsTo(5, 100000 + round));
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_FALSE(set_num_threads(0).ok());
}

TEST(ThreadsTest, AChildForkedInTheMidstOfCallsWorks) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "TSan cannot follow a fork beside other threads";
#endif
  ASSERT_TRUE(set_num_threads(3).ok());
  ASSERT_TRUE(CountsTo(1, 100000));
  std::atomic<bool> done = false;
  std::thread caller([&] {
    for (int i = 0; !done; ++i)
      EXPECT_TRUE(CountsTo(20, i % 50 ? 1 + i % 2000 : 100000));
  });
  for (int i = 0; i < 30; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(30);
      _exit(CountsTo(2, 100000) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  caller.join();
}

}  // namespace
}  // namespace infini::ops
