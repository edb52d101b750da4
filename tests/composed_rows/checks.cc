#include "infini/ops/runtime/checks.h"
#include "infini/ops/composed_rows.h"

namespace infini::ops {

StatusOr<ComposedRows::Outputs> ComposedRows::Check(const Args& args) {
  const Tensor& input = args.input;
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("input", input, 2));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("residual", args.residual, input.shape()));
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("weight", args.weight, {input.size(1)}));
  return Outputs{{{input.shape(), DataType::kInt8},
                  {{input.size(0), 1}, DataType::kFloat32},
                  Like(input)}};
}

}  // namespace infini::ops
