// What the C++ of a schema's shapes is made of. Each works as in Python. Where
// Python would raise, it gives a size of -1, which the runtime then refuses.

#ifndef INFINI_OPS_RUNTIME_SHAPES_H_
#define INFINI_OPS_RUNTIME_SHAPES_H_

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops::shapes {

// `shape[index]`
inline int64_t At(Span<int64_t> shape, int64_t index) {
  const size_t place = index < 0 ? index + shape.size() : index;
  return place < shape.size() ? shape[place] : -1;
}

// `shape[begin:end]`, which borrows.
inline Span<int64_t> Slice(Span<int64_t> shape, int64_t begin, int64_t end) {
  const int64_t rank = shape.size();
  begin = std::clamp<int64_t>(begin < 0 ? begin + rank : begin, 0, rank);
  end = std::clamp<int64_t>(end < 0 ? end + rank : end, begin, rank);
  return Span<int64_t>(shape.data() + begin, end - begin);
}

// `a // b`
inline int64_t FloorDivide(int64_t a, int64_t b) {
  return b == 0 ? -1 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// `(*first, *second, ...)`
Tensor::Shape Join(std::initializer_list<Span<int64_t>> parts);

Tensor::Shape Broadcast(Span<int64_t> a, Span<int64_t> b);

}  // namespace infini::ops::shapes

#endif  // INFINI_OPS_RUNTIME_SHAPES_H_
