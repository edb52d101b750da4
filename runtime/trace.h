#ifndef INFINI_OPS_RUNTIME_TRACE_H_
#define INFINI_OPS_RUNTIME_TRACE_H_

#include <string_view>

#include "infini/ops/runtime/device.h"

namespace infini::ops {

// Names a kernel that this thread's call is about to run.
void TraceKernel(std::string_view name);

namespace internal {

// Prints a line to stderr for the call that has just run, if
// INFINI_OPS_TRACE_CALLS was set at the first call.
void TraceCall(std::string_view class_name, Device::Type device_type,
               int implementation);

}  // namespace internal
}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_TRACE_H_
