#include "ops/kernels/norm/aten.h"

namespace infini::ops::aten {

Value Normalized(const Value& rows, DataType dtype, const Tensor& weight,
                 double eps, bool is_zero_centered) {
  const Value x = As(rows, WideType(dtype));
  const Value norm = x * ((x * x)("mean.dim", kLast, true) + eps)("rsqrt");
  if (!weight.defined()) return norm;
  const Value weights = As(weight, WideType(dtype));
  return norm * (is_zero_centered ? weights + 1 : weights);
}

}  // namespace infini::ops::aten
