#include "ops/kernels/activation/checks.h"

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

Status CheckGated(const Tensor& input) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  if (input.size(-1) % 2 != 0) {
    return InvalidArgument(
        "`input` must have an even last dimension, got shape ", input.shape());
  }
  return {};
}

}  // namespace infini::ops
