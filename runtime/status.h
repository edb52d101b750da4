// Failures as values. The library neither throws nor aborts.

#ifndef INFINI_OPS_RUNTIME_STATUS_H_
#define INFINI_OPS_RUNTIME_STATUS_H_

#include <initializer_list>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace infini::ops {

enum class StatusCode {
  kOk = 0,
  kInvalidArgument = 1,  // A shape, layout, device or value is wrong.
  kInvalidType = 2,      // A dtype is wrong.
  kOutOfRange = 3,       // A dimension or index is out of range.
  kUnimplemented = 4,    // This build has no kernel for the request.
  kRuntimeError = 5,     // The device or the system failed.
};

// Success, which allocates nothing, or a code with a message. What a failure
// needs is out of line, since nearly every function returns one of these.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message);
  Status(const Status& other) : error_(other.error_) {
    if (error_) Share();
  }
  Status(Status&& other) noexcept
      : error_(std::exchange(other.error_, nullptr)) {}
  Status& operator=(Status other) noexcept {
    std::swap(error_, other.error_);
    return *this;
  }
  ~Status() {
    if (error_) Release();
  }

  bool ok() const { return error_ == nullptr; }
  StatusCode code() const;
  const std::string& message() const;

  // Returns this status with "`context`: " before its message.
  Status In(std::string_view context) const;

 private:
  struct Error;  // Copies share it.

  void Share() const noexcept;
  void Release() const noexcept;

  Error* error_ = nullptr;
};

std::ostream& operator<<(std::ostream& stream, const Status& status);

namespace internal {

// Anything that prints. It borrows the value.
struct MessagePart {
  MessagePart(const char* text);
  template <class T>
  MessagePart(const T& part)
      : value(&part), print([](std::ostream& stream, const void* value) {
          stream << *static_cast<const T*>(value);
        }) {}

  const void* value;
  void (*print)(std::ostream&, const void*);
};

[[gnu::cold]] Status FailureOf(StatusCode code,
                               std::initializer_list<MessagePart> parts);

// Returns `status`, or a failure if that is none.
[[gnu::cold]] Status AsFailure(Status status);

}  // namespace internal

// A value, or the failure that stands in its place. Check `ok()` before `*`.
template <class T>
class [[nodiscard]] StatusOr {
 public:
  StatusOr(T value) : value_(std::move(value)) {}
  StatusOr(Status failure) : status_(internal::AsFailure(std::move(failure))) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

// Returns a failure whose message is `parts`, printed one after the other.
template <class... Parts>
[[gnu::cold, gnu::noinline]] Status Failure(StatusCode code,
                                            const Parts&... parts) {
  return internal::FailureOf(code, {parts...});
}

template <class... Parts>
Status InvalidArgument(const Parts&... parts) {
  return Failure(StatusCode::kInvalidArgument, parts...);
}

template <class... Parts>
Status InvalidType(const Parts&... parts) {
  return Failure(StatusCode::kInvalidType, parts...);
}

}  // namespace infini::ops

#define INFINI_OPS_RETURN_IF_ERROR(...)                                 \
  do {                                                                  \
    if (::infini::ops::Status failure_ = (__VA_ARGS__); !failure_.ok()) \
      return failure_;                                                  \
  } while (false)

// Declares `name` as the value of a StatusOr, or returns its failure.
#define INFINI_OPS_ASSIGN_OR_RETURN(name, ...)      \
  auto name##_or_ = (__VA_ARGS__);                  \
  if (!name##_or_.ok()) return name##_or_.status(); \
  auto& name = *name##_or_

#endif  // INFINI_OPS_RUNTIME_STATUS_H_
