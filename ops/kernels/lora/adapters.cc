#include "ops/kernels/lora/adapters.h"

#include "infini/ops/runtime/checks.h"

namespace infini::ops {

Status CheckStacks(std::string_view name, Span<Tensor> stacks, int64_t depth) {
  if (stacks.empty())
    return InvalidArgument("`", name,
                           "` must hold a tensor, got an empty list");
  for (const Tensor& stack : stacks) {
    const bool is_stack =
        stack.rank() == 3 || (stack.rank() == 4 && stack.size(1) == 1);
    if (!is_stack || stack.size(-1) != depth) {
      return InvalidArgument("`", name, "` must have shapes (adapters, N, ",
                             depth, ") or (adapters, 1, N, ", depth, "), got ",
                             stack.shape());
    }
    if (stack.size(0) != stacks[0].size(0)) {
      return InvalidArgument("`", name, "` must have ", stacks[0].size(0),
                             " adapters in each slice, got ", stack.size(0));
    }
    INFINI_OPS_RETURN_IF_ERROR(CheckDataType(name, stack, stacks[0].dtype()));
  }
  return {};
}

Status CheckMapping(const Tensor& mapping, Span<Tensor> stacks) {
  return CheckIndexes("token_lora_mapping", mapping, INT64_MIN,
                      stacks[0].size(0));
}

}  // namespace infini::ops
