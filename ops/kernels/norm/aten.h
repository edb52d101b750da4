// RMS norm in ATen calls.

#ifndef INFINI_OPS_OPS_KERNELS_NORM_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_NORM_ATEN_H_

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// The RMS norm of rows of `dtype`, not yet rounded to it.
Value Normalized(const Value& rows, DataType dtype, const Tensor& weight,
                 double eps, bool is_zero_centered = false);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_NORM_ATEN_H_
