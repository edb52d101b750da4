// Conversions and promotion for the ATen backend, by the rules of the native
// kernels.

#ifndef INFINI_OPS_PLATFORMS_TORCH_ARITHMETIC_H_
#define INFINI_OPS_PLATFORMS_TORCH_ARITHMETIC_H_

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Whether all are tensors of one dtype that torch has arithmetic for.
bool AreAlike(const Operand& a, const Operand& b, const Tensor& out);

// Returns an operand in the type that a result of `dtype` is computed in.
Value Widened(const Operand& operand, DataType dtype);

// Converts to a float8. torch's own conversion may overflow to NaN or infinity.
Value Saturated(const Value& tensor, DataType float8);

// Writes `source` over `out`, converted as by `cast`. It broadcasts, or has one
// element, which may then be on the CPU.
Status Convert(const Tensor& source, const Tensor& out);

// The shape with all dimensions but the last as one.
Integers AsMatrix(const Tensor& tensor);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_PLATFORMS_TORCH_ARITHMETIC_H_
