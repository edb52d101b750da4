#include <algorithm>

#include "infini/ops/runtime/checks.h"
#include "infini/ops/topk.h"

namespace infini::ops {

StatusOr<Topk::Outputs> Topk::Check(const Args& args) {
  const Tensor& input = args.input;
  INFINI_OPS_RETURN_IF_ERROR(CheckDim(args.dim, std::max(input.rank(), 1)));
  INFINI_OPS_RETURN_IF_ERROR(CheckBetween(
      "k", args.k, 0, input.rank() > 0 ? input.size(args.dim) : 1));
  return OutputsOf(args, input.dtype(), DataType::kInt64);
}

}  // namespace infini::ops
