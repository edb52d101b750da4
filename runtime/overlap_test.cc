#include "infini/ops/runtime/overlap.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <vector>

namespace infini::ops {
namespace {

char memory[4096];

Tensor RandomView(std::mt19937& random) {
  const auto from = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  std::vector<int> shape(from(0, 3));
  std::vector<int> strides(shape.size());
  for (int& size : shape) size = from(0, 4);
  for (int& stride : strides) stride = from(-12, 12);
  const DataType dtype = from(0, 1) ? DataType::kFloat32 : DataType::kInt16;
  return {memory + 2048 + from(-40, 40), shape, dtype, {}, strides};
}

std::vector<char*> EveryByte(const Tensor& tensor) {
  std::vector<char*> bytes;
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    char* element = static_cast<char*>(tensor.data());
    int64_t rest = index;
    for (int dim = 0; dim < tensor.rank(); rest /= tensor.size(dim++)) {
      element +=
          rest % tensor.size(dim) * tensor.stride(dim) * SizeOf(tensor.dtype());
    }
    for (int i = 0; i < SizeOf(tensor.dtype()); ++i)
      bytes.push_back(element + i);
  }
  return bytes;
}

TEST(OverlapTest, AgreesWithListingEveryByte) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 20000; ++trial) {
    const Tensor a = RandomView(random);
    const Tensor b = RandomView(random);
    const std::vector<char*> bytes = EveryByte(a);
    const std::set<char*> distinct(bytes.begin(), bytes.end());
    bool shared = false;
    for (char* byte : EveryByte(b)) shared |= distinct.count(byte) > 0;
    ASSERT_EQ(MayOverlapItself(a), distinct.size() < bytes.size()) << trial;
    ASSERT_EQ(MayOverlap(a, b), shared) << trial;
  }
}

TEST(OverlapTest, TellsLargeSlicesOfAPackedTensorApart) {
  const auto heads = [](int first, int count) {
    return Tensor(reinterpret_cast<void*>(0x10000 + first * 128 * 2),
                  {1 << 24, count, 128}, DataType::kBFloat16, {},
                  {48 * 128, 128, 1});
  };
  EXPECT_FALSE(MayOverlapItself(heads(0, 32)));
  EXPECT_FALSE(MayOverlap(heads(0, 32), heads(32, 8)));
  EXPECT_TRUE(MayOverlap(heads(0, 33), heads(32, 8)));
}

TEST(OverlapTest, SameElementsIgnoresOnlyDimensionsOfSizeOne) {
  const Tensor square{memory, {2, 2}};
  EXPECT_TRUE(SameElements(square, {memory, {1, 2, 1, 2}}));
  EXPECT_FALSE(
      SameElements(square, {memory, {2, 2}, DataType::kFloat32, {}, {1, 2}}));
  EXPECT_FALSE(SameElements(square, {memory, {2, 2}, DataType::kFloat64}));
  EXPECT_FALSE(SameElements(square, {memory, {2}}));
}

}  // namespace
}  // namespace infini::ops
