#ifndef INFINI_OPS_RUNTIME_SPAN_H_
#define INFINI_OPS_RUNTIME_SPAN_H_

#include <cstddef>
#include <iterator>
#include <type_traits>

namespace infini::ops {

// A read-only view of consecutive values, which must outlive it.
template <class T>
class Span {
 public:
  using value_type = T;
  using const_iterator = const T*;

  constexpr Span() = default;
  constexpr Span(const T* data, size_t size) : data_(data), size_(size) {}

  template <class Range,
            class = std::enable_if_t<std::is_same_v<
                decltype(std::data(std::declval<const Range&>())), const T*>>>
  constexpr Span(const Range& range)
      : Span(std::data(range), std::size(range)) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](size_t i) const { return data_[i]; }
  constexpr const T& back() const { return data_[size_ - 1]; }

  friend bool operator==(Span a, Span b) {
    if (a.size() != b.size()) return false;
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }
  friend bool operator!=(Span a, Span b) { return !(a == b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_SPAN_H_
