#include "ops/kernels/softmax/checks.h"
#include "infini/ops/softmax.h"

namespace infini::ops {

StatusOr<Softmax::Outputs> Softmax::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(
      dtype, CheckSoftmax(args.input, args.dim, args.dtype, kDataTypes));
  return OutputsOf(args, dtype);
}

}  // namespace infini::ops
