#include "infini/ops/runtime/checks.h"
#include "infini/ops/reverse.h"

namespace infini::ops {

StatusOr<Reverse::Outputs> Reverse::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckShape("input", args.input, {args.input.numel()}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("counter", args.counter, {}));
  INFINI_OPS_RETURN_IF_ERROR(CheckShape("bias", args.bias, {}));
  constexpr DataType kFloat = DataType::kFloat32;
  return OutputsOf(args, kFloat, kFloat, kFloat);
}

}  // namespace infini::ops
