#ifndef INFINI_OPS_RUNTIME_TRACE_H_
#define INFINI_OPS_RUNTIME_TRACE_H_

#include <string_view>

#include "infini/ops/runtime/device.h"

namespace infini::ops::internal {

// Prints a line to stderr if INFINI_OPS_TRACE_CALLS was set at the first call.
void TraceCall(std::string_view class_name, Device::Type device_type,
               int implementation);

}  // namespace infini::ops::internal

#endif  // INFINI_OPS_RUNTIME_TRACE_H_
