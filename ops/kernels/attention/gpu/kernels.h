// The SIMT kernels, which every vendor has. They take any dtype and layout.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_KERNELS_H_

#include <cstddef>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops::gpu {

// Refuses a problem that needs float64, if this vendor's cards lack it.
Status CheckComputeType(const Attention& attention);

// Launches ClearPadding (padding.cuh) by itself.
Status ClearPaddingTokens(const Attention& attention);

// Each `kWidestPass` columns of the values are a pass that reads the queries
// again, so with more, `q` must not lie in `out`.
inline constexpr int kWidestPass = 1024;
size_t SimtWorkspace(const Attention& attention);
Status RunSimtAttention(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_KERNELS_H_
