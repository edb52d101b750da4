#ifndef INFINI_OPS_PLATFORMS_PORTABLE_CONSTANT_H_
#define INFINI_OPS_PLATFORMS_PORTABLE_CONSTANT_H_

#include <cstdint>
#include <type_traits>

#include "infini/ops/runtime/scalar.h"

namespace infini::ops {

// A number for a functor, converted once on the host to each compute type.
class Constant {
 public:
  Constant() = default;
  explicit Constant(Scalar number)
      : double_(number.AsDouble()),
        integer_(number.AsInteger()),
        float_(static_cast<float>(double_)) {}

  template <class T>
  constexpr T As() const {
    if constexpr (std::is_same_v<T, float>) {
      return float_;
    } else if constexpr (std::is_same_v<T, double>) {
      return double_;
    } else {
      return static_cast<T>(integer_);
    }
  }

 private:
  double double_;
  int64_t integer_;
  float float_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_PLATFORMS_PORTABLE_CONSTANT_H_
