#ifndef INFINI_OPS_RUNTIME_TENSOR_H_
#define INFINI_OPS_RUNTIME_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <type_traits>
#include <utility>

#include "infini/ops/runtime/data_type.h"
#include "infini/ops/runtime/device.h"
#include "infini/ops/runtime/small_vector.h"
#include "infini/ops/runtime/span.h"

namespace infini::ops {

// Whether `T` has data(), shape(), strides(), dtype() and device().
template <class T, class = void>
inline constexpr bool kIsTensorLike = false;

template <class T>
inline constexpr bool
    kIsTensorLike<T, std::void_t<decltype(std::declval<T&>().data()),
                                 decltype(std::declval<T&>().shape()),
                                 decltype(std::declval<T&>().strides()),
                                 decltype(std::declval<T&>().dtype()),
                                 decltype(std::declval<T&>().device())>> = true;

// A view of memory that the caller owns. It keeps its own copy of the shape
// and strides, with no allocation up to rank 8. Strides count elements, and
// may be zero or negative.
class Tensor {
 public:
  using Shape = SmallVector<int64_t, 8>;
  using Strides = SmallVector<int64_t, 8>;

  // Operators refuse a higher rank.
  static constexpr int kMaxRank = 64;

  // A pointer to the first element. One to const makes a read-only tensor.
  struct Address {
    Address(void* pointer) : pointer(pointer), writable(true) {}
    Address(std::nullptr_t) : pointer(nullptr), writable(true) {}
    Address(const void* pointer)
        : pointer(const_cast<void*>(pointer)), writable(false) {}

    void* pointer;
    bool writable;
  };

  // No tensor: an optional argument that is left out.
  Tensor() {}
  Tensor(std::nullopt_t) {}

  template <class T, class = std::enable_if_t<kIsTensorLike<T>>>
  Tensor(const std::optional<T>& other)
      : Tensor(other ? Tensor(*other) : Tensor()) {}
  template <class T, class = std::enable_if_t<kIsTensorLike<T>>>
  Tensor(std::optional<T>& other) : Tensor(other ? Tensor(*other) : Tensor()) {}

  // `shape` and `strides` are braced lists or ranges of integers. Without
  // `strides`, the layout is row-major.
  template <class Sizes = Shape, class Steps = Strides>
  Tensor(Address data, const Sizes& shape, DataType dtype = DataType::kFloat32,
         Device device = {}, const Steps& strides = {})
      : data_(data.pointer),
        shape_(shape),
        strides_(strides),
        device_(device),
        dtype_(dtype),
        writable_(data.writable),
        defined_(true) {
    if (strides_.empty()) SetRowMajorStrides();
  }

  template <class T,
            class = std::enable_if_t<kIsTensorLike<T> &&
                                     !std::is_same_v<std::decay_t<T>, Tensor>>>
  Tensor(T&& other)
      : Tensor(other.data(), other.shape(), other.dtype(), other.device(),
               other.strides()) {}

  bool defined() const { return defined_; }
  void* data() const { return data_; }
  bool writable() const { return writable_; }
  DataType dtype() const { return dtype_; }
  Device device() const { return device_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t numel() const;

  // These borrow from an lvalue and own from an rvalue, so that the result
  // never dangles into a temporary.
  Span<int64_t> shape() const& { return shape_; }
  Shape shape() && { return std::move(shape_); }
  Shape shape() const&& { return shape_; }
  Span<int64_t> strides() const& { return strides_; }
  Strides strides() && { return std::move(strides_); }
  Strides strides() const&& { return strides_; }

  // A negative `dim` counts from the end.
  int64_t size(int dim) const { return shape_[dim < 0 ? dim + rank() : dim]; }
  int64_t stride(int dim) const {
    return strides_[dim < 0 ? dim + rank() : dim];
  }

 private:
  void SetRowMajorStrides();

  void* data_ = nullptr;
  Shape shape_;
  Strides strides_;
  Device device_;
  DataType dtype_ = DataType::kFloat32;
  bool writable_ = false;
  bool defined_ = false;
};

// The shape and dtype of an operator's output.
struct TensorSpec {
  Tensor::Shape shape;
  DataType dtype;
};

// Prints a shape or strides as "(2, 3)".
std::ostream& operator<<(std::ostream& stream, Span<int64_t> dims);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_TENSOR_H_
