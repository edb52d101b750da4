#include <gtest/gtest.h>
#include <infini/ops/reshape_and_cache_flash.h>
#include <infini/ops/scaled_dot_product_attention.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

constexpr int64_t kHeads = 2, kHeadSize = 40;

// Every head of `query` reads the one head of `key` and `value`.
std::vector<double> Attend(const Array& query, const Array& key,
                           const Array& value, bool is_causal) {
  const int64_t rows = query.count() / kHeadSize;
  std::vector<double> out(query.count());
  for (int64_t row = 0; row < rows; ++row) {
    std::vector<double> weights(is_causal ? row % (rows / kHeads) + 1
                                          : key.count() / kHeadSize);
    const double total = SumOf(weights.size(), [&](int64_t j) {
      const double score = SumOf(kHeadSize, [&](int64_t d) {
        return query[row * kHeadSize + d] * key[j * kHeadSize + d];
      });
      return weights[j] = std::exp(score / std::sqrt(kHeadSize));
    });
    for (int64_t d = 0; d < kHeadSize; ++d) {
      out[row * kHeadSize + d] = SumOf(weights.size(), [&](int64_t j) {
        return weights[j] / total * value[j * kHeadSize + d];
      });
    }
  }
  return out;
}

TEST(AttentionTest, DecodeAndCausalPrefill) {
  constexpr int64_t kKeys = 150;
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t queries : {int64_t{1}, kKeys}) {
      Array query = Array::Random({1, kHeads, queries, kHeadSize}, dtype, 3);
      Array key = Array::Random({1, 1, kKeys, kHeadSize}, dtype, 3);
      Array value = Array::Random({1, 1, kKeys, kHeadSize}, dtype);
      Array out = query;
      ScaledDotProductAttention::Params params;
      params.query = query.view();
      params.key = key.view();
      params.value = value.view();
      params.is_causal = queries > 1;
      params.enable_gqa = true;
      params.out = out.view();
      ASSERT_TRUE(IsOk(ScaledDotProductAttention::Call(params)));
      const auto wanted = Attend(query, key, value, params.is_causal);
      // The weights may be rounded to bfloat16 for its dot products.
      EXPECT_TRUE(IsNear(
          out, [&](int64_t i) { return wanted[i]; },
          dtype == DataType::kBFloat16 ? 4e-3 : 2e-5));
    }
  }
}

TEST(KvCacheTest, WritesFloat8ToEachSlot) {
  constexpr int64_t kTokens = 6, kToken = kHeads * kHeadSize;
  for (const DataType dtype : kFloatTypes) {
    Array key = Array::Random({kTokens, kHeads, kHeadSize}, dtype, 500);
    Array value = Array::Random({kTokens, kHeads, kHeadSize}, dtype);
    Array keys({2, 3, kHeads, kHeadSize}, DataType::kFloat8E4M3), values = keys;
    Array slots({kTokens}, DataType::kInt64,
                [](int64_t token) { return kTokens - 1 - token; });
    ReshapeAndCacheFlash::Params params;
    params.key = key.view();
    params.value = value.view();
    params.slot_mapping = slots.view();
    params.kv_cache_dtype = "fp8";
    params.key_cache = keys.view();
    params.value_cache = values.view();
    ASSERT_TRUE(IsOk(ReshapeAndCacheFlash::Call(params)));
    const auto source = [](int64_t i) {
      return (kTokens - 1 - i / kToken) * kToken + i % kToken;
    };
    EXPECT_TRUE(IsRounded(keys, [&](int64_t i) { return key[source(i)]; }));
    EXPECT_TRUE(IsRounded(values, [&](int64_t i) { return value[source(i)]; }));
  }
}

}  // namespace
}  // namespace infini::ops
