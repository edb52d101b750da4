// The recurrent layers' kernels that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_KERNELS_H_

#include <cstddef>

#include "ops/kernels/recurrent/causal_conv.h"
#include "ops/kernels/recurrent/scan.h"

namespace infini::ops::gpu {

// A token at a time, in float32. It refuses keys too long for its registers.
Status RunRecurrence(const DeltaRule& rule);
Status RunRecurrence(const SelectiveScan& scan);

// For 3 or 4 taps, with all operands in one half type.
bool SupportsSlidingWindow(const CausalConv& conv);
size_t SlidingWindowWorkspace(const CausalConv& conv);
Status RunSlidingWindow(const CausalConv& conv);

// It reads each tap's input anew, and gives the same bits.
size_t DirectCausalConvWorkspace(const CausalConv& conv);
Status RunDirectCausalConv(const CausalConv& conv);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_RECURRENT_GPU_KERNELS_H_
