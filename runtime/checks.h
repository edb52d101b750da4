// Checks that operators share. Each takes the parameter's name for its message.

#ifndef INFINI_OPS_RUNTIME_CHECKS_H_
#define INFINI_OPS_RUNTIME_CHECKS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

inline Status CheckMinRank(std::string_view name, const Tensor& tensor,
                           int rank) {
  if (tensor.rank() >= rank) return {};
  return InvalidArgument("`", name, "` must have rank ", rank,
                         " or more, got shape ", tensor.shape());
}

// Passes an optional tensor that is left out.
inline Status CheckShape(std::string_view name, const Tensor& tensor,
                         const Tensor::Shape& shape) {
  if (!tensor.defined() || tensor.shape() == Span<int64_t>(shape)) return {};
  return InvalidArgument("`", name, "` must have shape ", shape, ", got ",
                         tensor.shape());
}

}  // namespace infini::ops

#endif  // INFINI_OPS_RUNTIME_CHECKS_H_
