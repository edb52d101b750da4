#include "infini/ops/runtime/cache_key.h"

namespace infini::ops {

void CacheKey::Add(Device device) {
  Add(int64_t{device.index()} * 256 + static_cast<int>(device.type()));
}

void CacheKey::Add(std::string_view text) {
  Add(text.size());
  words_.append(text);
}

void CacheKey::Add(const Tensor& tensor) {
  Add(tensor.defined() ? static_cast<int>(tensor.dtype()) : -1);
  Add(tensor.device());
  const Span<int64_t> shape = tensor.shape();
  const Span<int64_t> strides = tensor.strides();
  Add(shape);
  Add(strides.size());
  if (strides.size() != shape.size()) return;  // Such a tensor is refused.
  // A dimension of size 1 is never stepped, and libraries differ on its stride.
  int64_t* words = words_.Extend(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    words[i] = shape[i] > 1 ? strides[i] : 0;
  }
}

void CacheKey::Add(const Operand& operand) {
  Add(operand.is_number());
  if (!operand.is_number()) return Add(operand.tensor());
  number_kinds_ = number_kinds_ * kDataTypeCount +
                  static_cast<int>(operand.tensor().dtype());
}

void CacheKey::Add(const TensorList& tensors) {
  Add(tensors.size());
  for (const Tensor& tensor : tensors) Add(tensor);
}

}  // namespace infini::ops
