#ifndef INFINI_OPS_RUNTIME_TENSOR_LIST_H_
#define INFINI_OPS_RUNTIME_TENSOR_LIST_H_

#include <initializer_list>
#include <iterator>
#include <type_traits>
#include <vector>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// A parameter that takes a braced list or a range of tensors. It borrows what
// it can, so it lives only as long as the call that it is passed to. A copy
// does not borrow.
class TensorList : public Span<Tensor> {
 public:
  TensorList(std::initializer_list<Tensor> tensors)
      : Span(std::data(tensors), tensors.size()) {}

  template <class Range,
            class = std::enable_if_t<kIsTensorLike<
                decltype(*std::begin(std::declval<const Range&>()))>>>
  TensorList(const Range& range) {
    if constexpr (std::is_convertible_v<const Range&, Span<Tensor>>) {
      Span::operator=(range);
    } else {
      own_.assign(std::begin(range), std::end(range));
      Span::operator=(own_);
    }
  }

  TensorList(const TensorList& other) : Span() { *this = other; }
  TensorList& operator=(const TensorList& other) {
    own_ = std::vector<Tensor>(other.begin(), other.end());
    Span::operator=(own_);
    return *this;
  }

 private:
  std::vector<Tensor> own_;  // The views that it does not borrow.
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_TENSOR_LIST_H_
