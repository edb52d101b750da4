#include "infini/ops/runtime/status.h"

namespace infini::ops {

Status::Status(StatusCode code, std::string message) {
  if (code == StatusCode::kOk) return;
  error_ = std::make_shared<Error>(Error{code, std::move(message)});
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

}  // namespace infini::ops
