#include INFINI_OPS_GPU_ADAPTER

#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/kernels.h"

#ifdef INFINI_OPS_GPU_IS_NVIDIA
#include "ops/kernels/attention/sm80/tensor_cores.h"
#endif

namespace infini::ops::gpu {

Status CheckComputeType([[maybe_unused]] const Attention& attention) {
#ifdef INFINI_OPS_GPU_LACKS_FLOAT64
  if (attention.compute_type() == DataType::kFloat64) {
    return Failure(StatusCode::kUnimplemented, "a scale of ", attention.scale,
                   " with a softcap of ", attention.softcap,
                   " needs float64, which this device lacks");
  }
#endif
  return {};
}

Status Attend(const Attention& attention) {
  INFINI_OPS_RETURN_IF_ERROR(CheckComputeType(attention));
  if (attention.heads == 0 || attention.query_capacity == 0) return {};
#ifdef INFINI_OPS_GPU_IS_NVIDIA
  if (attention.batch > 0 && SuitsTensorCores(attention))
    return AttendOnTensorCores(attention);
#endif
  if (attention.query_starts)
    INFINI_OPS_RETURN_IF_ERROR(ClearPaddingTokens(attention));
  if (attention.batch == 0) return {};
  return AttendSimt(attention);
}

}  // namespace infini::ops::gpu
