#ifndef INFINI_OPS_RUNTIME_SCALAR_H_
#define INFINI_OPS_RUNTIME_SCALAR_H_

#include <cstdint>
#include <type_traits>

#include "infini/ops/runtime/data_type.h"

namespace infini::ops {

// A number that remembers its kind, so that a large integer loses no bits.
class Scalar {
 public:
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Scalar(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      dtype_ = DataType::kBool;
      value_.boolean = value;
    } else if constexpr (std::is_floating_point_v<T>) {
      dtype_ = DataType::kFloat64;
      value_.real = value;
    } else {
      dtype_ = std::is_signed_v<T> ? DataType::kInt64 : DataType::kUInt64;
      value_.integer = static_cast<int64_t>(value);
    }
  }

  // One of bool, int64, uint64 and float64: the type at `data()`.
  DataType dtype() const { return dtype_; }
  const void* data() const { return &value_; }

  double AsDouble() const {
    if (dtype_ == DataType::kFloat64) return value_.real;
    if (dtype_ == DataType::kUInt64) return static_cast<uint64_t>(AsInteger());
    return AsInteger();
  }

  // Whether `AsInteger()` keeps the value, modulo 2^64.
  bool IsWhole() const {
    return dtype_ != DataType::kFloat64 || AsInteger() == value_.real;
  }

  // Drops a fraction. A float that int64 cannot hold gives 0.
  int64_t AsInteger() const {
    if (dtype_ == DataType::kBool) return value_.boolean;
    if (dtype_ != DataType::kFloat64) return value_.integer;
    const bool fits = value_.real >= -0x1p63 && value_.real < 0x1p63;
    return fits ? static_cast<int64_t>(value_.real) : 0;
  }

 private:
  union {
    int64_t integer;
    double real;
    bool boolean;
  } value_ = {};
  DataType dtype_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_SCALAR_H_
