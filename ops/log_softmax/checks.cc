#include "ops/kernels/softmax/checks.h"
#include "infini/ops/log_softmax.h"

namespace infini::ops {

StatusOr<LogSoftmax::Outputs> LogSoftmax::Check(const Args& args) {
  INFINI_OPS_ASSIGN_OR_RETURN(
      dtype, CheckSoftmax(args.input, args.dim, args.dtype, kDataTypes));
  return OutputsOf(args, dtype);
}

}  // namespace infini::ops
