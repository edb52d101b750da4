#include "platforms/portable/views.h"

#include <algorithm>

namespace infini::ops {

Tensor WithoutDim(const Tensor& tensor, int dim) {
  const auto erase = [&](Tensor::Shape values) {
    std::rotate(values.begin() + dim, values.begin() + dim + 1, values.end());
    values.pop_back();
    return values;
  };
  return {nullptr, erase(tensor.shape()), tensor.dtype(), tensor.device(),
          erase(tensor.strides())};
}

Tensor WithDim(const Tensor& tensor, int dim, int64_t size, int64_t stride) {
  const auto insert = [&](Tensor::Shape values, int64_t value) {
    values.push_back(value);
    std::rotate(values.begin() + dim, values.end() - 1, values.end());
    return values;
  };
  return {nullptr, insert(tensor.shape(), size), tensor.dtype(),
          tensor.device(), insert(tensor.strides(), stride)};
}

Tensor WithSize(const Tensor& tensor, int dim, int64_t size) {
  Tensor::Shape shape = tensor.shape();
  shape[dim] = size;
  return {nullptr, shape, tensor.dtype(), tensor.device(), tensor.strides()};
}

Tensor Unflattened(const Tensor& tensor, int dim, int64_t inner) {
  const int64_t outer = inner > 0 ? tensor.size(dim) / inner : 0;
  return WithDim(WithSize(tensor, dim, inner), dim, outer,
                 outer > 1 ? inner * tensor.stride(dim) : 0);
}

Tensor WithDimMoved(const Tensor& tensor, int from, int to) {
  return WithDim(WithoutDim(tensor, from), to, tensor.size(from),
                 tensor.stride(from));
}

}  // namespace infini::ops
