#ifndef INFINI_OPS_OPS_KERNELS_NORM_WEIGHT_OFFSET_H_
#define INFINI_OPS_OPS_KERNELS_NORM_WEIGHT_OFFSET_H_

#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Adding it changes nothing, not even -0.
inline constexpr float kNoWeightOffset = -0.0f;

// What a norm adds to `weight`: 1, for Gemma's.
inline float WeightOffset(const Tensor& weight, bool is_zero_centered) {
  return is_zero_centered && weight.defined() ? 1 : kNoWeightOffset;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_NORM_WEIGHT_OFFSET_H_
