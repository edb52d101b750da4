#include <gtest/gtest.h>
#include <infini/ops/argmax.h>
#include <infini/ops/top_k_renorm_probs.h>
#include <infini/ops/topk_softmax.h>

#include <cmath>
#include <cstdint>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

// A prime, so that the multiples of any smaller number shuffle the indexes.
constexpr int64_t kWidth = 211;

// How many elements of a shuffled row are larger than the one at `index`.
int64_t RankOf(int64_t index) { return (index * 37 + 100) % kWidth; }

Array ShuffledRow(DataType dtype) {
  return Array({1, kWidth}, dtype,
               [](int64_t i) { return (kWidth - RankOf(i)) / 256.0; });
}

TEST(SelectionTest, ArgmaxTakesNanForTheLargest) {
  for (const DataType dtype : kFloatTypes) {
    Array x = ShuffledRow(dtype), index({}, DataType::kInt64);
    Argmax::Params params;
    params.input = x.view();
    params.out = index.view();
    ASSERT_TRUE(IsOk(Argmax::Call(params)));
    EXPECT_EQ(RankOf(index[0]), 0);
    x.Set(150, NAN);
    ASSERT_TRUE(IsOk(Argmax::Call(params)));
    EXPECT_EQ(index[0], 150);
  }
}

TEST(SamplingTest, TopKKeepsTheLikeliest) {
  constexpr int64_t kKept = 9;
  for (const DataType dtype : kFloatTypes) {
    Array probs = ShuffledRow(dtype), out = probs;
    const auto kept = [&](int64_t i) {
      return RankOf(i) < kKept ? probs[i] : 0;
    };
    ASSERT_TRUE(IsOk(TopKRenormProbs::Call(probs.view(), kKept, out.view())));
    const double total = SumOf(kWidth, kept);
    EXPECT_TRUE(IsNear(out, [&](int64_t i) { return kept(i) / total; }));
  }
}

TEST(MoeTest, RoutesToTheBestExperts) {
  constexpr int64_t kChosen = 4;
  for (const DataType dtype : kFloatTypes) {
    Array logits = ShuffledRow(dtype);
    Array weights({1, kChosen}, DataType::kFloat32);
    Array experts({1, kChosen}, DataType::kInt32), pairs = experts;
    TopkSoftmax::Params params;
    params.gating_output = logits.view();
    params.topk_weights = weights.view();
    params.topk_indices = experts.view();
    params.token_expert_indices = pairs.view();
    ASSERT_TRUE(IsOk(TopkSoftmax::Call(params)));
    for (int64_t j = 0; j < kChosen; ++j) ASSERT_EQ(RankOf(experts[j]), j);
    const auto term = [&](int64_t i) { return std::exp(logits[i]); };
    const double total = SumOf(kWidth, term);
    EXPECT_TRUE(IsNear(
        weights, [&](int64_t j) { return term(experts[j]) / total; }, 1e-7));
  }
}

}  // namespace
}  // namespace infini::ops
