#ifndef INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_ATEN_H_

#include "infini/ops/aten/value.h"
#include "ops/kernels/packed_weight/packed_weight.h"

namespace infini::ops::aten {

// Returns one packed matrix as [N, K] in float32. `bytes` has it, and `weight`
// its geometry.
Value Dequantized(const PackedWeight& weight, const Value& bytes);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_PACKED_WEIGHT_ATEN_H_
