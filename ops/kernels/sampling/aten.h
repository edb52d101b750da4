// The parts of the sampling operators' ATen forms.

#ifndef INFINI_OPS_OPS_KERNELS_SAMPLING_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_SAMPLING_ATEN_H_

#include <cstdint>

#include "infini/ops/runtime/operand.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Returns `[rows, 1]` on the device of `like`, from one value for all rows or
// one for each. A setting that is left out is 0.
Value Column(const Operand& setting, int64_t rows, DataType dtype,
             const Value& like);

// Returns float32, with 0 for NaN and negative numbers, and no infinity.
Value AsProbs(const Value& tensor);

// Returns 63 random bits for each of `count` draws.
Value RandomBits(const Operand& seed, const Operand& offset, int64_t count,
                 const Value& like);

// Returns `[count, steps]` of further bits, independent of those and of each
// other.
Value RandomStreams(const Value& bits, int64_t steps);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_SAMPLING_ATEN_H_
