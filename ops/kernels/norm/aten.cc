#include "ops/kernels/norm/aten.h"

namespace infini::ops::aten {

Value Normalized(const Value& rows, DataType dtype, const Tensor& weight,
                 double eps) {
  const Value x = As(rows, WideType(dtype));
  const Value norm = x * ((x * x)("mean.dim", kLast, true) + eps)("rsqrt");
  return weight.defined() ? norm * As(weight, WideType(dtype)) : norm;
}

Value WeightsOf(const Tensor& weight, bool is_zero_centered) {
  if (!weight.defined()) return 1;
  return is_zero_centered ? Wide(weight) + 1 : Wide(weight);
}

}  // namespace infini::ops::aten
