// Attention on NVIDIA's tensor cores.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TENSOR_CORES_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TENSOR_CORES_H_

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops::gpu {

// They need a half type, no mask, and heads of at most 256 elements that are
// whole aligned packs of 16 bytes.
bool SuitsTensorCores(const Attention& attention);

// The batch is not empty. These kernels also clear the padding tokens, which
// saves a launch.
Status AttendOnTensorCores(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_TENSOR_CORES_H_
