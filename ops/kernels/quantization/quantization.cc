#include "ops/kernels/quantization/quantization.h"

#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/runtime/checks.h"

namespace infini::ops {

Status CheckQuantization(const Quantization& call) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", call.input, 1));
  if (call.is_per_tensor && is_batch_invariant()) {
    return BreaksBatchInvariance(
        "one scale found for the whole tensor depends on every row: give a "
        "`scale`, or ask for one per token");
  }
  Tensor::Shape rows = call.input.shape();
  rows.back() = 1;
  if (call.scale.numel() != 1)
    INFINI_OPS_RETURN_IF_ERROR(CheckShape("scale", call.scale, rows));
  if (call.scale_ub.defined() &&
      (call.scale_ub.numel() != 1 || call.scale.defined())) {
    return InvalidArgument(
        "`scale_ub` must be one value, in a call with no `scale`; got shape ",
        call.scale_ub.shape());
  }
  return {};
}

}  // namespace infini::ops
