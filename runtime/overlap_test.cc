#include "infini/ops/runtime/overlap.h"

#include <gtest/gtest.h>

#include <cstdint>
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

// Floats at an address that is never read.
Tensor Floats(int64_t first, const Tensor::Shape& shape,
              const Tensor::Strides& strides) {
  return {reinterpret_cast<void*>(0x10000 + first * 4),
          shape,
          DataType::kFloat32,
          {},
          strides};
}

TEST(OverlapTest, AgreesWithListingTheElementsOfLongSlices) {
  std::mt19937 random(0);
  const auto from = [&](int low, int high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 3000; ++trial) {
    const int unit = from(1, 6);
    std::vector<bool> is_taken(1 << 14);
    bool shared = false;
    const auto slice = [&](bool is_first) {
      const int first = from(0, 200), rows = from(1, 14), columns = from(1, 14);
      const int pitch = unit * from(1, 60) + from(0, 3) / 3,
                step = unit * from(1, 7);
      for (int i = 0; i < rows * columns; ++i) {
        const int place = first + i / columns * pitch + i % columns * step;
        shared |= !is_first && is_taken[place];
        if (is_first) is_taken[place] = true;
      }
      return Floats(first, {rows, columns}, {pitch, step});
    };
    const Tensor a = slice(true), b = slice(false);
    ASSERT_EQ(MayOverlap(a, b), shared) << trial;
  }
}

TEST(OverlapTest, TellsInterleavingsOfAnySizeApart) {
  for (const int64_t size : {int64_t{10'000'000}, int64_t{1} << 50}) {
    const auto every = [&](int64_t first, int64_t step) {
      return Floats(first, {size / step}, {step});
    };
    EXPECT_FALSE(MayOverlap(every(1, 4), every(0, 2)));
    EXPECT_FALSE(MayOverlap(every(3, 6), every(0, 10)));
    EXPECT_FALSE(MayOverlap(every(1, 2'000'006), every(0, 1'999'966)));
    EXPECT_TRUE(MayOverlap(every(2, 4), every(0, 2)));
    EXPECT_TRUE(MayOverlap(every(1, 3), every(0, 2)));
  }
}

TEST(OverlapTest, TellsInterleavingsInSeveralDimensionsApart) {
  constexpr int64_t kRows = 1 << 24, kSide = 10'007;
  // x[::a, first::b, ::c] of [kRows, kSide, kSide].
  const auto slice = [](int64_t a, int64_t first, int64_t b, int64_t c) {
    return Floats(first * kSide, {kRows / a, kSide / b, kSide / c},
                  {a * kSide * kSide, b * kSide, c});
  };
  EXPECT_FALSE(MayOverlap(slice(2, 1, 4, 3), slice(3, 0, 2, 5)));
  EXPECT_FALSE(MayOverlap(slice(1, 1, 6, 1), slice(7, 0, 4, 2)));
  EXPECT_TRUE(MayOverlap(slice(2, 2, 4, 3), slice(3, 0, 2, 5)));
  // The even and the odd places, in rows of two lengths.
  EXPECT_FALSE(MayOverlap(Floats(0, {kRows, 1'000'000}, {4'000'006, 2}),
                          Floats(1, {kRows, 900'000}, {3'999'998, 4})));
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
