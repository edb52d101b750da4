// Runs the manual's C and C++ fragments, with the names that each takes for
// granted.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <infini/ops.h>
#include <infini/ops_c.h>

#include <cstdio>
#include <iostream>
#include <vector>

namespace infini::ops {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;

struct Array {
  static StatusOr<Array> Empty(const Tensor::Shape& shape, DataType, Device) {
    return Array{shape, std::vector<float>(Tensor(nullptr, shape).numel())};
  }

  float* data() { return values.data(); }
  const Tensor::Shape& shape() const { return sizes; }
  Tensor::Strides strides() const { return {}; }
  DataType dtype() const { return DataType::kFloat32; }
  Device device() const { return {}; }

  Tensor::Shape sizes;
  std::vector<float> values;
};

class ManualTest : public ::testing::Test {
 protected:
  float a_data[6] = {1, -1, 1, 2, 2, -2};
  float b_data[3] = {10, 20, 30};
  float out_data[6] = {};
  const Tensor a{a_data, {2, 3}}, b{b_data, {3}}, out{out_data, {2, 3}};
  void* const stream = nullptr;
  Status status;
};

TEST_F(ManualTest, Call) {
  void* const x_data = nullptr;
#include "tests/docs/cpp_0.inc"
  EXPECT_TRUE(status.ok());
  EXPECT_THAT(out_data, ElementsAre(11, 19, 31, 12, 22, 28));
  EXPECT_EQ(x.strides()[0], 6144);
}

TEST_F(ManualTest, Params) {
  const Tensor& x = a;
#include "tests/docs/cpp_1.inc"
  EXPECT_THAT(out_data[5], FloatNear(-1, 1e-3));
}

TEST_F(ManualTest, Make) {
  const Tensor &x = a, &weight = b;
  const Handle handle;
#include "tests/docs/cpp_2.inc"
  EXPECT_THAT(out_data[5], FloatNear(-30, 1e-3));
}

TEST_F(ManualTest, AllocatingCall) {
#include "tests/docs/cpp_3.inc"
  ASSERT_TRUE(sum.ok());
  EXPECT_THAT(sum->values, ElementsAre(11, 19, 31, 12, 22, 28));
}

TEST_F(ManualTest, HandleScope) {
#include "tests/docs/cpp_4.inc"
  EXPECT_EQ(&HandleScope::current(), &handle);
  EXPECT_THAT(out_data, ElementsAre(11, 19, 31, 12, 22, 28));
}

TEST_F(ManualTest, WorkspaceSize) {
  const Tensor &x = a, &weight = a, out{out_data, {2, 2}};
#include "tests/docs/cpp_5.inc"
  ASSERT_TRUE(bytes.ok());
  EXPECT_EQ(*bytes, 0);
}

TEST_F(ManualTest, Config) {
#include "tests/docs/cpp_6.inc"
  TileConfig config;
  Add::clear_cache();
  for (const int tile : {32, 64, 32}) {
    config.tile = tile;
    EXPECT_TRUE(Add::Call(Handle(), config, a, b, out).ok());
  }
  EXPECT_EQ(Add::cache_size(), 2);
}

TEST_F(ManualTest, C) {
  int64_t sizes[] = {2, 1};
  const DLDataType dtype = {kDLFloat, 32, 1};
  const DLTensor input = {b_data, {kDLCPU, 0}, 1, dtype, sizes, nullptr, 0},
                 out = {out_data, {kDLCPU, 0}, 1, dtype, sizes + 1, nullptr, 0};
  const infini_ops_handle* const handle = nullptr;
#include "tests/docs/c_0.inc"
  EXPECT_THAT(out_data[0], FloatNear(200, 0.01));
}

TEST_F(ManualTest, CArguments) {
  int64_t size = 3;
  const DLDataType dtype = {kDLFloat, 32, 1};
  const DLTensor input = {a_data, {kDLCPU, 0}, 1, dtype, &size, nullptr, 0},
                 out = {out_data, {kDLCPU, 0}, 1, dtype, &size, nullptr, 0};
  const infini_ops_handle* const handle = nullptr;
  infini_ops_status status;
#include "tests/docs/c_1.inc"
  EXPECT_EQ(status, INFINI_OPS_OK);
  EXPECT_THAT(out_data[1], FloatNear(-1, 1e-3));
}

}  // namespace
}  // namespace infini::ops
