#include "infini/ops/runtime/trace.h"

#include <cstdio>
#include <cstdlib>

namespace infini::ops::internal {

void TraceCall(std::string_view class_name, Device::Type device_type,
               int implementation) {
  static const bool enabled = [] {
    const char* value = std::getenv("INFINI_OPS_TRACE_CALLS");
    return value && *value && std::string_view(value) != "0";
  }();
  if (!enabled) return;
  const std::string_view device = NameOf(device_type);
  // One write, so that the lines of several threads do not mix.
  std::fprintf(stderr,
               R"([INFINI_OPS_TRACE_CALLS] {"operator_name": "%.*s", )"
               R"("device_type": "%.*s", "implementation": %d})"
               "\n",
               static_cast<int>(class_name.size()), class_name.data(),
               static_cast<int>(device.size()), device.data(), implementation);
}

}  // namespace infini::ops::internal
