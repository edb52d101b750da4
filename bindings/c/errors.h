// How a failure reaches a C caller.

#ifndef INFINI_OPS_BINDINGS_C_ERRORS_H_
#define INFINI_OPS_BINDINGS_C_ERRORS_H_

#include <exception>

#include "infini/ops/c/core.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::c {

// These keep a failure's message for `infini_ops_last_error`.
infini_ops_status Report(const Status& status);
infini_ops_status Report(const std::exception& error);

// Reports the Status of `work()`. No exception, such as that of a failed
// allocation, reaches the caller's C frames.
template <class Work>
infini_ops_status Guarded(Work work) {
  try {
    return Report(work());
  } catch (const std::exception& error) {
    return Report(error);
  }
}

}  // namespace infini::ops::c

#endif  // INFINI_OPS_BINDINGS_C_ERRORS_H_
