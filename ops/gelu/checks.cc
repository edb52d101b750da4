#include "infini/ops/runtime/checks.h"
#include "infini/ops/gelu.h"

namespace infini::ops {

StatusOr<Gelu::Outputs> Gelu::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(
      CheckChoice("approximate", args.approximate, {"none", "tanh"}));
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
