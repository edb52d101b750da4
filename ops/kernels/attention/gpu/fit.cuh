// What every vendor's tensor-core kernels ask of a problem.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_FIT_CUH_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_FIT_CUH_

#include <cstdint>

#include "ops/kernels/attention/attention.h"

namespace infini::ops::gpu {

inline constexpr int kMaxLength = 1 << 29;  // So that 32 bits hold any index.
inline constexpr int kMmaRows = 16;         // Those of one warp's product.
inline constexpr double kLog2E = 1.4426950408889634;

// Whether each head starts at a multiple of 16 bytes, and is dense.
bool HasFittingLayout(const Attention& attention);

bool HasFittingCounts(const Attention& attention);

// The queries that a sequence likely has for each KV head.
int64_t LikelyRows(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_GPU_FIT_CUH_
