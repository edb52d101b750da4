#include "infini/ops/runtime/checks.h"
#include "infini/ops/fill.h"

namespace infini::ops {

StatusOr<Fill::Outputs> Fill::Check(const Args& args) {
  if (const Tensor& value = args.value.tensor(); value.numel() != 1) {
    return InvalidArgument("`value` must have one element, got shape ",
                           value.shape());
  }
  return OutputsOf(args, args.input.dtype());
}

Status Fill::CheckValues(const Args& args) {
  if (!args.value.is_number()) return {};
  return CheckFits("value", args.value.number(), args.input.dtype());
}

}  // namespace infini::ops
