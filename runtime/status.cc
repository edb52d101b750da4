#include "infini/ops/runtime/status.h"

#include <atomic>
#include <sstream>

namespace infini::ops {

struct Status::Error {
  const StatusCode code;
  const std::string message;
  std::atomic<int> owners = 1;
};

Status::Status(StatusCode code, std::string message) {
  if (code != StatusCode::kOk) error_ = new Error{code, std::move(message)};
}

void Status::Share() const noexcept { ++error_->owners; }

void Status::Release() const noexcept {
  if (--error_->owners == 0) delete error_;
}

StatusCode Status::code() const {
  return ok() ? StatusCode::kOk : error_->code;
}

const std::string& Status::message() const {
  static const std::string kNone;
  return ok() ? kNone : error_->message;
}

Status Status::In(std::string_view context) const {
  return ok() ? Status() : Failure(code(), context, ": ", message());
}

std::ostream& operator<<(std::ostream& stream, const Status& status) {
  return status.ok() ? stream << "ok" : stream << status.message();
}

namespace internal {

MessagePart::MessagePart(const char* text)
    : value(text), print([](std::ostream& stream, const void* value) {
        stream << static_cast<const char*>(value);
      }) {}

Status FailureOf(StatusCode code, std::initializer_list<MessagePart> parts) {
  std::ostringstream message;
  for (const MessagePart& part : parts) part.print(message, part.value);
  return {code, message.str()};
}

Status AsFailure(Status status) {
  return status.ok() ? Status(StatusCode::kRuntimeError, "a value is missing")
                     : std::move(status);
}

}  // namespace internal
}  // namespace infini::ops
