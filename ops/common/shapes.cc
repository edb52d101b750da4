#include "ops/common/shapes.h"

#include <algorithm>
#include <cmath>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

StatusOr<TensorSpec> CheckGated(const Tensor& input) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  if (input.size(-1) % 2 != 0) {
    return InvalidArgument(
        "`input` must have an even last dimension, got shape ", input.shape());
  }
  TensorSpec out = Like(input);
  out.shape.back() /= 2;
  return out;
}

StatusOr<TensorSpec> CheckNorm(const Tensor& input, const Tensor& weight,
                               const Tensor& bias) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("weight", weight, {input.size(-1)}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("bias", bias, {input.size(-1)}));
  return Like(input);
}

Status CheckEpsilon(std::string_view name, double eps, DataType dtype) {
  constexpr double kLeast = 0x1p-149;  // Of float32.
  if (dtype != DataType::kFloat64 && eps != 0 && std::abs(eps) < kLeast)
    return InvalidArgument("`", name, "` must not underflow float32, got ",
                           eps);
  return CheckFactor(name, eps, dtype);
}

Tensor::Shape BatchShape(const Tensor& tensor) {
  return Span<int64_t>(tensor.shape().data(), std::max(tensor.rank() - 2, 0));
}

StatusOr<TensorSpec> CheckProduct(std::string_view a_name, const Tensor& a,
                                  std::string_view b_name, const Tensor& b) {
  if (b.size(b.rank() > 1 ? -2 : -1) != a.size(-1)) {
    return InvalidArgument("`", a_name,
                           "` must have a column for each row of `", b_name,
                           "`, got shapes ", a.shape(), " and ", b.shape());
  }
  auto shape = Broadcast(BatchShape(a), BatchShape(b));
  if (!shape) {
    return InvalidArgument("`", a_name, "` and `", b_name,
                           "` must broadcast in their leading dimensions, got "
                           "shapes ",
                           a.shape(), " and ", b.shape());
  }
  if (a.rank() > 1) shape->push_back(a.size(-2));
  if (b.rank() > 1) shape->push_back(b.size(-1));
  return TensorSpec{*shape, a.dtype()};
}

}  // namespace infini::ops
