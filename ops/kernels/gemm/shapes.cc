#include "ops/kernels/gemm/shapes.h"

#include <algorithm>

#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

Tensor::Shape BatchShape(const Tensor& tensor) {
  return Span<int64_t>(tensor.shape().data(), std::max(tensor.rank() - 2, 0));
}

StatusOr<TensorSpec> CheckGemm(std::string_view a_name, const Tensor& a,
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
