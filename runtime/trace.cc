#include "infini/ops/runtime/trace.h"

#include <cstdio>
#include <string>

#include "infini/ops/runtime/config.h"
#include "infini/ops/runtime/environment.h"

namespace infini::ops {
namespace {

bool IsTracing() {
  static const bool is_tracing =
      internal::IsSwitchedOn("INFINI_OPS_TRACE_CALLS");
  return is_tracing;
}

// Those of this thread's call so far, each after a "+".
thread_local std::string kernels;

}  // namespace

void TraceKernel(std::string_view name) {
  if (!IsTracing()) return;
  const std::string entry = "+" + std::string(name);
  if ((kernels + "+").find(entry + "+") == std::string::npos) kernels += entry;
}

void internal::TraceCall(std::string_view class_name, Device::Type device_type,
                         int implementation) {
  if (!IsTracing()) return;
  if (kernels.empty()) {
    TraceKernel(implementation == kAtenImplementation     ? "aten"
                : implementation == kTritonImplementation ? "triton"
                                                          : "native");
  }
  const std::string_view device = NameOf(device_type);
  // One write, so that the lines of several threads do not mix.
  std::fprintf(stderr,
               R"([INFINI_OPS_TRACE_CALLS] {"operator_name": "%.*s", )"
               R"("device_type": "%.*s", "implementation": %d, "kernel": "%s"})"
               "\n",
               static_cast<int>(class_name.size()), class_name.data(),
               static_cast<int>(device.size()), device.data(), implementation,
               kernels.c_str() + 1);
  kernels.clear();
}

}  // namespace infini::ops
