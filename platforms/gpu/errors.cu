#include "platforms/gpu/errors.h"

#include INFINI_OPS_GPU_ADAPTER

namespace infini::ops::gpu {

Status CheckVendorHas([[maybe_unused]] Span<TensorArgument> arguments) {
#ifdef INFINI_OPS_GPU_LACKS_FLOAT64
  for (const TensorArgument& argument : arguments) {
    const Tensor& tensor = *argument.tensor;
    if (tensor.defined() && !tensor.device().is_cpu() &&
        tensor.dtype() == DataType::kFloat64) {
      return Failure(StatusCode::kUnimplemented, "`", argument.name,
                     "` must not be float64 on ", tensor.device());
    }
  }
#endif
  return {};
}

Status LaunchFailure(int device, std::string_view cause) {
  return Failure(StatusCode::kRuntimeError, "could not launch on GPU ", device,
                 ": ", cause);
}

}  // namespace infini::ops::gpu
