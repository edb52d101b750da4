#ifndef INFINI_OPS_RUNTIME_SMALL_VECTOR_H_
#define INFINI_OPS_RUNTIME_SMALL_VECTOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "infini/ops/runtime/span.h"

namespace infini::ops {

// A vector of trivial values that allocates only past `kInline` of them.
template <class T, size_t kInline>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;
  using const_iterator = const T*;

  SmallVector() {}  // Not defaulted, which would zero the inline storage.

  // Holds these integers, of any types: `{rows, 4096}` never narrows.
  template <class... Integers,
            class = std::enable_if_t<(std::is_integral_v<Integers> && ...)>>
  SmallVector(Integers... values) {
    (push_back(static_cast<T>(values)), ...);
  }

  template <class Range,
            class = decltype(std::size(std::declval<const Range&>()))>
  SmallVector(const Range& range) {
    append(range);
  }

  SmallVector(const SmallVector& other) { append(other); }
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      size_ = 0;
      append(other);
    }
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (other.data_ == other.inline_) {
      *this = other;
    } else if (this != &other) {
      Release();
      data_ = other.data_;
      size_ = other.size_;
      capacity_ = other.capacity_;
      other.data_ = other.inline_;
      other.size_ = 0;
      other.capacity_ = kInline;
    }
    return *this;
  }

  ~SmallVector() { Release(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[i]; }
  const T& operator[](size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) { *Extend(1) = value; }
  void pop_back() { --size_; }

  template <class Range>
  void append(const Range& range) {
    T* next = Extend(std::size(range));
    for (const auto& value : range) *next++ = static_cast<T>(value);
  }

  // Adds `count` values for the caller to write, and returns the first.
  T* Extend(size_t count) {
    if (size_ + count > capacity_) Grow(2 * (size_ + count));
    size_ += count;
    return end() - count;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return Span<T>(a) == Span<T>(b);
  }
  friend bool operator!=(const SmallVector& a, const SmallVector& b) {
    return !(a == b);
  }

 private:
  [[gnu::noinline]] void Grow(size_t capacity) {
    T* grown = new T[capacity];
    std::copy(begin(), end(), grown);
    Release();
    data_ = grown;
    capacity_ = capacity;
  }

  void Release() {
    if (data_ != inline_) delete[] data_;
  }

  T* data_ = inline_;
  size_t size_ = 0;
  size_t capacity_ = kInline;
  T inline_[kInline];
};

// A parameter that takes a braced list or a range of integers.
using Integers = SmallVector<int64_t, 8>;

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_SMALL_VECTOR_H_
