// Whether strided tensors share memory. The answers are exact for slices,
// transposes and interleavings. For a layout so tangled that a bounded search
// cannot tell, they are "yes". Nothing here allocates.

#ifndef INFINI_OPS_RUNTIME_OVERLAP_H_
#define INFINI_OPS_RUNTIME_OVERLAP_H_

#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Whether two indexes of `tensor` may reach the same element.
bool MayOverlapItself(const Tensor& tensor);

// Whether `a` and `b` may have a byte in common.
bool MayOverlap(const Tensor& a, const Tensor& b);

// Whether `a` and `b` list the same elements in the same order.
bool SameElements(const Tensor& a, const Tensor& b);

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_OVERLAP_H_
