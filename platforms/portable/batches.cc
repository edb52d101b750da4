#include "platforms/portable/batches.h"

#include <utility>

namespace infini::ops {

Batches::Batches(Span<const Tensor*> tensors, int inner_rank) {
  for (int dim = -inner_rank - 1; dim >= -tensors[0]->rank(); --dim) {
    Dimension next{tensors[0]->size(dim), {}};
    if (next.size == 1) continue;
    bool continues = !dimensions_.empty();
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& tensor = *tensors[i];
      if (-dim <= tensor.rank() && tensor.size(dim) > 1)
        next.strides[i] = tensor.stride(dim) * SizeOf(tensor.dtype());
      continues = continues &&
                  next.strides[i] ==
                      dimensions_.back().size * dimensions_.back().strides[i];
    }
    if (continues) {
      dimensions_.back().size *= next.size;
    } else {
      dimensions_.push_back(next);
    }
  }
}

Batches::Dimension Batches::TakeLongest(std::optional<int> repeated) {
  Dimension* longest = nullptr;
  for (Dimension& dimension : dimensions_) {
    if (repeated && dimension.strides[*repeated] != 0) continue;
    if (!longest || dimension.size > longest->size) longest = &dimension;
  }
  if (!longest) return {1, {}};
  const Dimension taken = std::exchange(*longest, dimensions_.back());
  dimensions_.pop_back();
  return taken;
}

}  // namespace infini::ops
