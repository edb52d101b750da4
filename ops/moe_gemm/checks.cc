#include "infini/ops/runtime/checks.h"
#include "infini/ops/moe_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"

namespace infini::ops {

StatusOr<MoeGemm::Outputs> MoeGemm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("weight", args.weight, args.input.dtype()));
  INFINI_OPS_ASSIGN_OR_RETURN(output,
                              ExpertGemm(args, args.weight).Check("weight"));
  return Outputs{output};
}

Status MoeGemm::CheckValues(const Args& args) {
  return ExpertGemm(args, args.weight).CheckValues();
}

}  // namespace infini::ops
