#include <algorithm>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/softmax.h"

namespace infini::ops {

StatusOr<Softmax::Outputs> Softmax::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDim(args.dim, std::max(args.input.rank(), 1)));
  const DataType dtype = args.dtype.value_or(args.input.dtype());
  if (!kDataTypes.contains(dtype)) {
    return InvalidType(
        args.dtype ? "`dtype` must be one of "
                   : "with no `dtype`, `input` must have one of the dtypes ",
        kDataTypes, "; got ", dtype);
  }
  return OutputsOf(args, dtype);
}

}  // namespace infini::ops
