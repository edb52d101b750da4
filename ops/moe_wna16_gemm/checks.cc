#include "infini/ops/runtime/checks.h"
#include "ops/moe_wna16_gemm/problem.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {

StatusOr<MoeWna16Gemm::Outputs> MoeWna16Gemm::Check(const Args& args) {
  if (args.bit != 4 && args.bit != 8)
    return InvalidArgument("`bit` must be 4 or 8, got ", args.bit);
  const ExpertGemm gemm = GemmOf(args);
  INFINI_OPS_RETURN_IF_ERROR(gemm.Check("b_qweight"));
  const Tensor &codes = args.b_qweight, &scales = args.b_scales;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("b_scales", scales, 3));
  const int64_t experts = codes.size(0), columns = codes.size(1);
  const int64_t groups = scales.size(2);
  if (groups < 1 || codes.size(2) % groups != 0) {
    return InvalidArgument("`b_scales` must have groups that divide the ",
                           codes.size(2), " bytes of a row, got shape ",
                           scales.shape());
  }
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("b_scales", scales, {experts, columns, groups}));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckDataType("b_scales", scales, args.input.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("b_qzeros", args.b_qzeros,
                 {experts, DivideUp(columns, 8 / args.bit), groups}));
  Outputs outputs = OutputsOf(args, args.input.dtype());
  if (gemm.OutputFits()) outputs[0].shape = args.output.shape();
  return outputs;
}

Status MoeWna16Gemm::CheckValues(const Args& args) {
  return GemmOf(args).CheckValues();
}

}  // namespace infini::ops
