#include "infini/ops/runtime/tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <type_traits>
#include <utility>
#include <vector>

namespace infini::ops {
namespace {

using ::testing::ElementsAre;

float data[6];

struct UsersTensor {
  const float* data() const { return ops::data; }
  std::vector<size_t> shape() const { return {3, 2}; }
  std::vector<int> strides() const { return {1, 3}; }
  DataType dtype() const { return DataType::kInt32; }
  Device device() const { return {Device::Type::kNvidia, 1}; }
};

TEST(TensorTest, DefaultsToRowMajorFloat32OnTheCpu) {
  const size_t rows = 2;
  const Tensor tensor{data, {rows, 3}};
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3));
  EXPECT_THAT(tensor.strides(), ElementsAre(3, 1));
  EXPECT_EQ(tensor.dtype(), DataType::kFloat32);
  EXPECT_TRUE(tensor.device().is_cpu());
  EXPECT_TRUE(tensor.writable());
}

TEST(TensorTest, TellsRankZeroAndOneFromNoTensor) {
  EXPECT_FALSE(Tensor().defined());
  EXPECT_EQ(Tensor(data, {}).rank(), 0);
  EXPECT_EQ(Tensor(data, {}).numel(), 1);
  EXPECT_THAT(Tensor(data, {6}).shape(), ElementsAre(6));
  EXPECT_THAT(Tensor(data, {0}).shape(), ElementsAre(0));
}

TEST(TensorTest, ConvertsFromATensorLikeType) {
  const Tensor tensor = UsersTensor();
  EXPECT_EQ(tensor.data(), data);
  EXPECT_THAT(tensor.shape(), ElementsAre(3, 2));
  EXPECT_THAT(tensor.strides(), ElementsAre(1, 3));
  EXPECT_EQ(tensor.dtype(), DataType::kInt32);
  EXPECT_EQ(tensor.device(), Device(Device::Type::kNvidia, 1));
  EXPECT_FALSE(tensor.writable());
}

TEST(TensorTest, BorrowsFromAnLvalueAndOwnsFromAnRvalue) {
  Tensor tensor{data, {2, 3}};
  static_assert(std::is_same_v<decltype(tensor.shape()), Span<int64_t>>);
  static_assert(
      std::is_same_v<decltype(std::move(tensor).shape()), Tensor::Shape>);
  static_assert(
      std::is_same_v<decltype(std::move(std::as_const(tensor)).strides()),
                     Tensor::Strides>);
  EXPECT_EQ(tensor.shape().data(), tensor.shape().data());
}

TEST(TensorTest, MetadataOutlivesItsSourceInlineAndOnTheHeap) {
  for (const size_t rank : {8, 9, 64}) {
    std::vector<int64_t> sizes(rank, 1);
    sizes[0] = 6;
    const Tensor::Shape shape = Tensor(data, sizes).shape();
    Tensor copy;
    Tensor moved;
    {
      Tensor source(data, std::vector<int64_t>(sizes));
      copy = source;
      moved = std::move(source);
    }
    EXPECT_EQ(Span<int64_t>(shape), Span<int64_t>(sizes));
    EXPECT_EQ(copy.shape(), Span<int64_t>(sizes));
    EXPECT_EQ(moved.shape(), Span<int64_t>(sizes));
    EXPECT_EQ(moved.strides(), copy.strides());
  }
}

}  // namespace
}  // namespace infini::ops
