#ifndef INFINI_OPS_OPS_KERNELS_MOE_LIMITS_H_
#define INFINI_OPS_OPS_KERNELS_MOE_LIMITS_H_

namespace infini::ops {

// Routing kernels hold numbers for each expert in their fastest memory.
inline constexpr int kMostExperts = 1024;

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_MOE_LIMITS_H_
