#include "infini/ops/runtime/checks.h"
#include "infini/ops/moe_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"

namespace infini::ops {

StatusOr<MoeGemm::Outputs> MoeGemm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("weight", args.weight, args.input.dtype()));
  const ExpertGemm gemm(args, args.weight);
  INFINI_OPS_RETURN_IF_ERROR(gemm.Check("weight"));
  Outputs outputs = OutputsOf(args, args.input.dtype());
  if (gemm.OutputFits()) outputs[0].shape = args.output.shape();
  return outputs;
}

Status MoeGemm::CheckValues(const Args& args) {
  return ExpertGemm(args, args.weight).CheckValues();
}

}  // namespace infini::ops
