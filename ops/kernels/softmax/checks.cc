#include "ops/kernels/softmax/checks.h"

#include <algorithm>
#include <string>

#include "infini/ops/runtime/batch_invariance.h"
#include "infini/ops/runtime/checks.h"

namespace infini::ops {

StatusOr<DataType> CheckSoftmax(const Tensor& input, int64_t dim,
                                std::optional<DataType> dtype,
                                DataTypeSet dtypes) {
  INFINI_OPS_RETURN_IF_ERROR(CheckDim(dim, std::max(input.rank(), 1)));
  if (is_batch_invariant() && dim != -1 && dim < input.rank() - 1)
    return BreaksBatchInvariance("`dim` must then be the last, got " +
                                 std::to_string(dim));
  const DataType result = dtype.value_or(input.dtype());
  if (dtypes.contains(result)) return result;
  return InvalidType(
      dtype ? "`dtype` must be one of "
            : "with no `dtype`, `input` must have one of the dtypes ",
      dtypes, "; got ", result);
}

}  // namespace infini::ops
