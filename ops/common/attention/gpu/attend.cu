#include INFINI_OPS_GPU_ADAPTER

#include "ops/common/attention/attention.h"
#include "ops/common/attention/gpu/kernels.h"

#ifdef INFINI_OPS_GPU_IS_NVIDIA
#include "ops/common/attention/nvidia/tensor_cores.h"
#endif

namespace infini::ops::gpu {

Status Attend(const Attention& attention) {
  if (attention.heads == 0 || attention.query_capacity == 0) return {};
#ifdef INFINI_OPS_GPU_IS_NVIDIA
  if (attention.batch > 0 && SuitsTensorCores(attention))
    return AttendOnTensorCores(attention);
#endif
  if (attention.query_starts)
    INFINI_OPS_RETURN_IF_ERROR(ClearStrayTokens(attention));
  if (attention.batch == 0) return {};
  return AttendPortably(attention);
}

}  // namespace infini::ops::gpu
