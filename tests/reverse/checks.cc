#include "infini/ops/runtime/checks.h"
#include "infini/ops/reverse.h"

namespace infini::ops {

StatusOr<Reverse::Outputs> Reverse::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("input", args.input, {args.input.numel()}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("counter", args.counter, {}));
  return Outputs{
      {{args.input.shape(), DataType::kFloat32}, {{}, DataType::kFloat32}}};
}

}  // namespace infini::ops
