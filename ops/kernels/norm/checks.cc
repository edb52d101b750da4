#include "ops/kernels/norm/checks.h"

#include <cmath>

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

Status CheckNorm(const Tensor& input, const Tensor& weight,
                 const Tensor& bias) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("weight", weight, {input.size(-1)}));
  return CheckShape("bias", bias, {input.size(-1)});
}

Status CheckEpsilon(std::string_view name, double eps, DataType dtype) {
  constexpr double kLeast = 0x1p-149;  // Of float32.
  if (dtype != DataType::kFloat64 && eps != 0 && std::abs(eps) < kLeast)
    return InvalidArgument("`", name, "` must not underflow float32, got ",
                           eps);
  return CheckFactor(name, eps, dtype);
}

}  // namespace infini::ops
