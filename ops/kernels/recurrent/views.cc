#include "ops/kernels/recurrent/views.h"

#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

Tensor On(const Tensor& tensor, const Tensor& geometry) {
  return {tensor.data(), geometry.shape(), tensor.dtype(), tensor.device(),
          geometry.strides()};
}

}  // namespace

Tensor Unsqueezed(const Tensor& tensor, int dim) {
  if (!tensor.defined() || tensor.rank() < dim) return tensor;
  return On(tensor, WithDim(tensor, dim, 1));
}

Tensor WithLastDimsSwapped(const Tensor& tensor) {
  if (tensor.rank() < 2) return tensor;
  return On(tensor, WithDimMoved(tensor, tensor.rank() - 1, tensor.rank() - 2));
}

Tensor FirstColumn(const Tensor& tensor) {
  if (tensor.rank() != 2 || tensor.size(1) == 0) return tensor;
  return On(tensor, WithoutDim(tensor, 1));
}

Tensor Expanded(const Tensor& tensor, const Tensor::Shape& shape) {
  if (!tensor.defined()) return {};
  Tensor::Strides strides = tensor.strides();
  while (strides.size() < shape.size()) strides.push_back(0);
  return {tensor.data(), shape, tensor.dtype(), tensor.device(), strides};
}

}  // namespace infini::ops
