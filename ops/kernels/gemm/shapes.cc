#include "ops/kernels/gemm/shapes.h"

#include <algorithm>

#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

Tensor::Shape BatchShape(const Tensor& tensor) {
  return Span<int64_t>(tensor.shape().data(), std::max(tensor.rank() - 2, 0));
}

Status CheckGemm(std::string_view a_name, const Tensor& a,
                 std::string_view b_name, const Tensor& b) {
  if (b.size(b.rank() > 1 ? -2 : -1) != a.size(-1)) {
    return InvalidArgument("`", a_name,
                           "` must have a column for each row of `", b_name,
                           "`, got shapes ", a.shape(), " and ", b.shape());
  }
  if (!CanBroadcast(BatchShape(a), BatchShape(b))) {
    return InvalidArgument("`", a_name, "` and `", b_name,
                           "` must broadcast in their leading dimensions, got "
                           "shapes ",
                           a.shape(), " and ", b.shape());
  }
  return {};
}

}  // namespace infini::ops
