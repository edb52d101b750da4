#ifndef INFINI_OPS_PLATFORMS_GPU_ERRORS_H_
#define INFINI_OPS_PLATFORMS_GPU_ERRORS_H_

#include <string_view>

#include "infini/ops/runtime/arguments.h"
#include "infini/ops/runtime/status.h"

namespace infini::ops::gpu {

// Refuses a dtype that this vendor's cards cannot be trusted with.
Status CheckVendorHas(Span<TensorArgument> arguments);

Status LaunchFailure(int device, std::string_view cause);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_PLATFORMS_GPU_ERRORS_H_
