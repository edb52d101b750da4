// The attention kernels that every vendor has.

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

// For a half type with no mask, and heads that are whole aligned packs of 16
// bytes. NVIDIA's own build has faster kernels, and leaves it out.
bool SupportsMmaAttention(const Attention& attention);
size_t MmaAttentionWorkspace(const Attention& attention);
Status RunMmaAttention(const Attention& attention);

// SIMT takes any dtype and layout. Each `kWidestPass` columns of the values are
// a pass that reads the queries again, so with more, `q` must not lie in `out`.
inline constexpr int kWidestPass = 1024;
size_t SimtWorkspace(const Attention& attention);
Status RunSimtAttention(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_KERNELS_H_
