#include "ops/kernels/activation/checks.h"

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

StatusOr<TensorSpec> CheckGated(const Tensor& input) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", input, 1));
  if (input.size(-1) % 2 != 0) {
    return InvalidArgument(
        "`input` must have an even last dimension, got shape ", input.shape());
  }
  TensorSpec out = Like(input);
  out.shape.back() /= 2;
  return out;
}

}  // namespace infini::ops
