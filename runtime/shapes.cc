#include "infini/ops/runtime/shapes.h"

#include <utility>

namespace infini::ops::shapes {

Tensor::Shape Join(std::initializer_list<Span<int64_t>> parts) {
  Tensor::Shape shape;
  for (const Span<int64_t> part : parts) shape.append(part);
  return shape;
}

Tensor::Shape Broadcast(Span<int64_t> a, Span<int64_t> b) {
  if (a.size() < b.size()) std::swap(a, b);
  Tensor::Shape shape = a;
  int64_t* size = shape.end() - b.size();
  for (const int64_t other : b) {
    if (other != 1 && other != *size) *size = *size == 1 ? other : -1;
    ++size;
  }
  return shape;
}

}  // namespace infini::ops::shapes
