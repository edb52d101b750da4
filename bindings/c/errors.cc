#include "bindings/c/errors.h"

#include <cstdio>

namespace infini::ops::c {
namespace {

static_assert(INFINI_OPS_INVALID_ARGUMENT == int(StatusCode::kInvalidArgument));
static_assert(INFINI_OPS_INVALID_TYPE == int(StatusCode::kInvalidType));
static_assert(INFINI_OPS_OUT_OF_RANGE == int(StatusCode::kOutOfRange));
static_assert(INFINI_OPS_UNIMPLEMENTED == int(StatusCode::kUnimplemented));
static_assert(INFINI_OPS_RUNTIME_ERROR == int(StatusCode::kRuntimeError));

// The message is the failure's, unless an exception came later. Keeping that
// one's text must not allocate.
thread_local Status last_failure;
thread_local char last_exception[256];

}  // namespace

infini_ops_status Report(const Status& status) {
  if (!status.ok()) last_failure = status;
  return static_cast<infini_ops_status>(status.code());
}

infini_ops_status Report(const std::exception& error) {
  last_failure = {};
  std::snprintf(last_exception, sizeof(last_exception), "%s", error.what());
  return INFINI_OPS_RUNTIME_ERROR;
}

}  // namespace infini::ops::c

const char* infini_ops_last_error() {
  using infini::ops::c::last_exception, infini::ops::c::last_failure;
  return last_failure.ok() ? last_exception : last_failure.message().c_str();
}
