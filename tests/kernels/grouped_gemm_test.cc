#include <gtest/gtest.h>
#include <infini/ops/cutlass_scaled_mm.h>
#include <infini/ops/dequantize.h>
#include <infini/ops/moe_wna16_gemm.h>
#include <infini/ops/pack_weight.h>
#include <infini/ops/quantized_linear.h>

#include <cstdint>

#include "tests/kernels/array.h"

namespace infini::ops {
namespace {

// One row, a few, and enough for panels.
constexpr int64_t kRowCounts[] = {1, 3, 70};

// `x` times the transpose of the `n` x `k` matrix that `weight` describes.
Array::Function Product(const Array& x, Array::Function weight, int64_t n,
                        int64_t k) {
  return [&x, weight, n, k](int64_t i) {
    return SumOf(
        k, [&](int64_t j) { return x[i / n * k + j] * weight(i % n * k + j); });
  };
}

Array Filled(int64_t count, DataType dtype, double value) {
  return Array({count}, dtype, [=](int64_t) { return value; });
}

int64_t Nibble(double byte, bool is_high) {
  return static_cast<int64_t>(byte) >> 4 * is_high & 15;
}

TEST(GroupedGemmTest, ScaledInt8AndFloat8) {
  constexpr int64_t kN = 35, kK = 203;
  for (const DataType dtype :
       {DataType::kInt8, DataType::kFloat8E4M3, DataType::kFloat8E5M2}) {
    for (const int64_t m : kRowCounts) {
      Array a = Array::Random({m, kK}, dtype, 127);
      Array b = Array::Random({kN, kK}, dtype, 127);
      a.Set(0, -128);
      b.Set(0, -128);
      Array scale = Filled(1, DataType::kFloat32, 0x1p-7);
      Array out({m, kN}, DataType::kFloat32);
      CutlassScaledMm::Params params;
      params.a = a.view();
      params.b = Tensor(b.view().data(), {kK, kN}, dtype, {}, {1, kK});
      params.scale_a = params.scale_b = scale.view();
      params.out = out.view();
      ASSERT_TRUE(IsOk(CutlassScaledMm::Call(params)));
      const auto weight = [&](int64_t i) { return b[i] * 0x1p-14; };
      EXPECT_TRUE(IsNear(out, Product(a, weight, kN, kK)));
    }
  }
}

TEST(GroupedGemmTest, AnExpertOfFourBits) {
  constexpr int64_t kN = 24, kK = 192, kBlock = 16;
  for (const DataType dtype : kFloatTypes) {
    for (const int64_t m : kRowCounts) {
      const int64_t blocks = (m + kBlock - 1) / kBlock;
      Array x = Array::Random({m, kK}, dtype), out({m, 1, kN}, dtype);
      Array codes = Array::Random({2, kN, kK / 2}, DataType::kUInt8, 127);
      Array scales({2, kN, 3}, dtype, [](int64_t i) { return i % 5 / 8.0; });
      Array tokens({blocks * kBlock}, DataType::kInt32,
                   [&](int64_t i) { return i < m ? i : m; });
      Array experts = Filled(blocks, DataType::kInt32, 1);
      Array padded = Filled(1, DataType::kInt32, blocks * kBlock);
      MoeWna16Gemm::Params params;
      params.input = x.view();
      params.b_qweight = codes.view();
      params.b_scales = scales.view();
      params.sorted_token_ids = tokens.view();
      params.expert_ids = experts.view();
      params.num_tokens_post_pad = padded.view();
      params.top_k = 1;
      params.block_size_m = params.block_size_n = params.block_size_k = kBlock;
      params.bit = 4;
      params.output = out.view();
      ASSERT_TRUE(IsOk(MoeWna16Gemm::Call(params)));
      const auto weight = [&](int64_t i) {
        const int64_t at = kN * kK + i;
        return (Nibble(codes[at / 2], at % 2) - 8) * scales[at / (kK / 3)];
      };
      EXPECT_TRUE(IsNear(out, Product(x, weight, kN, kK), 1e-4));
    }
  }
}

constexpr int64_t kPackedN = 48, kPackedK = 256;

// Packs what `params` has, which must be the matrix `weight`, and uses it.
void CheckPacked(PackWeight::Params params, const Array::Function& weight) {
  const auto specs = PackWeight::Infer(params);
  ASSERT_TRUE(IsOk(specs.status()));
  const TensorSpec& spec = (*specs)[0];
  Array packed({spec.shape.begin(), spec.shape.end()}, spec.dtype);
  params.out = packed.view();
  ASSERT_TRUE(IsOk(PackWeight::Call(params)));

  Array plain({kPackedN, kPackedK}, DataType::kFloat32);
  Dequantize::Params dequantize;
  dequantize.weight = packed.view();
  dequantize.out = plain.view();
  ASSERT_TRUE(IsOk(Dequantize::Call(dequantize)));
  EXPECT_TRUE(IsRounded(plain, weight));

  for (const DataType dtype : kFloatTypes) {
    for (const int64_t m : kRowCounts) {
      Array x = Array::Random({m, kPackedK}, dtype), out({m, kPackedN}, dtype);
      QuantizedLinear::Params linear;
      linear.input = x.view();
      linear.weight = packed.view();
      linear.out = out.view();
      ASSERT_TRUE(IsOk(QuantizedLinear::Call(linear)));
      // It rounds the inputs to 16 bits.
      EXPECT_TRUE(IsNear(out, Product(x, weight, kPackedN, kPackedK), 1e-3));
    }
  }
}

TEST(PackedWeightTest, GgufOfFourBits) {
  // A block is a float16 scale, here 1/16, and then 32 weights.
  constexpr int64_t kBytes = 18;
  Array blocks =
      Array::Random({kPackedN, kPackedK / 32 * kBytes}, DataType::kUInt8, 127);
  for (int64_t i = 0; i < blocks.count(); i += kBytes) {
    blocks.Set(i, 0x00);
    blocks.Set(i + 1, 0x2C);
  }
  PackWeight::Params params;
  params.format = "q4_0";
  params.blocks = blocks.view();
  CheckPacked(params, [&](int64_t i) {
    const double byte = blocks[i / 32 * kBytes + 2 + i % 16];
    return (Nibble(byte, i % 32 >= 16) - 8) / 16.0;
  });
}

TEST(PackedWeightTest, Int8AndFloat8WithAScaleForEachRow) {
  for (const DataType dtype : {DataType::kInt8, DataType::kFloat8E4M3}) {
    Array codes = Array::Random({kPackedN, kPackedK}, dtype, 127);
    Array scales({kPackedN, 1}, DataType::kFloat16,
                 [](int64_t row) { return 0x1p-8 * (1 << row % 2); });
    PackWeight::Params params;
    params.format = "compressed-tensors";
    params.weight = codes.view();
    params.weight_scale = scales.view();
    CheckPacked(params,
                [&](int64_t i) { return codes[i] * scales[i / kPackedK]; });
  }
}

}  // namespace
}  // namespace infini::ops
