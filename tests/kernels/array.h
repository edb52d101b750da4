// Operands for tests, whose elements are read and written with no code of the
// library's.

#ifndef INFINI_OPS_TESTS_KERNELS_ARRAY_H_
#define INFINI_OPS_TESTS_KERNELS_ARRAY_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

inline constexpr DataType kFloatTypes[] = {
    DataType::kFloat32, DataType::kFloat16, DataType::kBFloat16};

// A row-major tensor that owns its memory. Indexes are flat.
class Array {
 public:
  using Function = std::function<double(int64_t)>;

  Array(std::vector<int64_t> shape, DataType dtype);
  Array(std::vector<int64_t> shape, DataType dtype, const Function& element);

  // From `-bound` to `bound`, and the same on every host.
  static Array Random(std::vector<int64_t> shape, DataType dtype,
                      double bound = 1);

  Tensor view() { return Tensor(bytes_.data(), shape_, dtype_); }
  DataType dtype() const { return dtype_; }
  int64_t count() const { return bytes_.size() / SizeOf(dtype_); }

  double operator[](int64_t index) const;

  // Rounds to nearest even.
  void Set(int64_t index, double value);

 private:
  std::vector<int64_t> shape_;
  DataType dtype_;
  std::vector<uint8_t> bytes_;
};

// The sum of `term(i)` for each `i` below `count`.
double SumOf(int64_t count, const Array::Function& term);

testing::AssertionResult IsOk(const Status& status);

// Whether each element is `wanted(index)`, but for one rounding to its dtype
// and `tolerance` times the larger of 1 and its size. NaN equals NaN.
testing::AssertionResult IsNear(const Array& found,
                                const Array::Function& wanted,
                                double tolerance = 1e-5);

// Whether each element is just what `wanted(index)` rounds to.
testing::AssertionResult IsRounded(const Array& found,
                                   const Array::Function& wanted);

}  // namespace infini::ops

#endif  // INFINI_OPS_TESTS_KERNELS_ARRAY_H_
