#ifndef INFINI_OPS_RUNTIME_OPERAND_H_
#define INFINI_OPS_RUNTIME_OPERAND_H_

#include <optional>
#include <type_traits>
#include <utility>

#include "infini/ops/runtime/scalar.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// A parameter that takes a tensor or a number. It borrows, so it lives only as
// long as the call that it is passed to. A copy does not borrow.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}

  template <class T,
            class = std::enable_if_t<kIsTensorLike<T> &&
                                     !std::is_same_v<std::decay_t<T>, Tensor>>>
  Operand(T&& tensor) : own_(std::forward<T>(tensor)) {}

  Operand(Scalar number)
      : number_(number), own_(number_.data(), {}, number_.dtype()) {}

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Operand(T number) : Operand(Scalar(number)) {}

  // These give an undefined tensor for an operand that is left out.
  Operand(std::nullopt_t) {}

  template <class T>
  Operand(const std::optional<T>& value) {
    if constexpr (kIsTensorLike<T>) {
      own_ = value;
    } else if (value) {
      number_ = *value;
      own_ = {number_.data(), {}, number_.dtype()};
    }
  }

  Operand(const Operand& other) { *this = other; }
  Operand& operator=(const Operand& other) {
    number_ = other.number_;
    own_ = other.is_number() ? Tensor(number_.data(), {}, number_.dtype())
                             : other.tensor();
    tensor_ = &own_;
    return *this;
  }

  bool is_number() const { return tensor_->data() == number_.data(); }

  // Needs `is_number()`.
  Scalar number() const { return number_; }

  // A number shows as a 0-d tensor on the CPU.
  const Tensor& tensor() const { return *tensor_; }

 private:
  Scalar number_ = 0;
  Tensor own_;
  const Tensor* tensor_ = &own_;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_OPERAND_H_
