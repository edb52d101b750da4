#include "ops/kernels/packed_weight/packed_weight.h"

#include <cstdint>

#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

bool HasPackedShape(const Tensor& tensor) {
  return layouts::IndexOf(tensor.size(-1)) >= 0 &&
         (tensor.size(-2) == kPanelRows ||
          (tensor.size(-2) == 1 &&
           tensor.size(-4) >= PackedWeight::kSpareRows));
}

bool AreMatricesContiguous(const Tensor& tensor) {
  int64_t stride = 1;
  for (int dim = -1; dim >= -4; stride *= tensor.size(dim--)) {
    if (tensor.size(dim) > 1 && tensor.stride(dim) != stride)
      return tensor.numel() == 0;
  }
  return true;
}

}  // namespace

PackedWeight PackedWeight::Of(const Tensor& tensor) {
  const bool is_stack = tensor.rank() == 5, is_irregular = tensor.size(-2) == 1;
  return {layouts::kAll[layouts::IndexOf(tensor.size(-1))],
          static_cast<char*>(tensor.data()),
          is_stack ? tensor.size(0) : 1,
          is_stack ? ByteStride(tensor, 0) : 0,
          is_irregular ? tensor.size(-4) - kSpareRows
                       : tensor.size(-4) * kPanelRows,
          tensor.size(-3),
          is_irregular};
}

Tensor::Shape PackedWeight::ShapeOf(const WeightLayout& layout, int64_t n,
                                    int64_t k, bool is_reordered) {
  if (is_reordered || n % kPanelRows != 0)
    return {n + kSpareRows, k / layout.depth, 1, layout.row_bytes()};
  return {n / kPanelRows, k / layout.depth, kPanelRows, layout.row_bytes()};
}

Status CheckPacked(std::string_view name, const Tensor& tensor, bool is_stack) {
  if (tensor.rank() != 4 + is_stack) {
    return InvalidArgument("`", name, "` must have rank ", 4 + is_stack,
                           ", as ", is_stack ? "a stack" : "a matrix",
                           " from pack_weight has; got shape ", tensor.shape());
  }
  if (!HasPackedShape(tensor)) {
    return InvalidArgument(
        "`", name, "` must come from pack_weight, got shape ", tensor.shape());
  }
  if (AreMatricesContiguous(tensor)) return {};
  return InvalidArgument(
      "`", name, "` must have each packed matrix contiguous, got shape ",
      tensor.shape(), " and strides ", tensor.strides());
}

}  // namespace infini::ops
