#include "infini/ops/runtime/checks.h"
#include "infini/ops/matmul.h"
#include "ops/kernels/gemm/shapes.h"

namespace infini::ops {

StatusOr<Matmul::Outputs> Matmul::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("input", args.input, 1));
  INFINI_OPS_RETURN_IF_ERROR(CheckMinRank("other", args.other, 1));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("other", args.other, args.input.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckGemm("input", args.input, "other", args.other));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
