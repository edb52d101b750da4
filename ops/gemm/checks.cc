#include <string_view>

#include "infini/ops/gemm.h"
#include "infini/ops/runtime/checks.h"
#include "infini/ops/runtime/promotion.h"
#include "ops/gemm/factors.h"
#include "ops/kernels/gemm/shapes.h"

namespace infini::ops {
namespace {

Status CheckMatrices(std::string_view name, const Tensor& tensor) {
  if (tensor.rank() == 2 || tensor.rank() == 3) return {};
  return InvalidArgument("`", name, "` must have rank 2 or 3, got shape ",
                         tensor.shape());
}

}  // namespace

StatusOr<Gemm::Outputs> Gemm::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckMatrices("a", args.a));
  INFINI_OPS_RETURN_IF_ERROR(CheckMatrices("b", args.b));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("b", args.b, args.a.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckDataType("c", args.c, args.a.dtype()));
  INFINI_OPS_RETURN_IF_ERROR(CheckGemm("op(a)", FactorOf(args.a, args.trans_a),
                                       "op(b)",
                                       FactorOf(args.b, args.trans_b)));
  Outputs outputs = OutputsOf(args, args.a.dtype());
  INFINI_OPS_RETURN_IF_ERROR(CheckBroadcasts("c", args.c, outputs[0].shape));
  return outputs;
}

Status Gemm::CheckValues(const Args& args) {
  const DataType dtype = args.a.dtype();
  INFINI_OPS_RETURN_IF_ERROR(
      CheckFactor("alpha", args.alpha.value_or(1), dtype));
  return CheckFactor("beta", args.beta.value_or(1), dtype);
}

}  // namespace infini::ops
