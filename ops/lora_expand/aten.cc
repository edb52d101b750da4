#include "ops/kernels/lora/aten.h"
#include "infini/ops/lora_expand.h"

namespace infini::ops::aten {

Status Compose(const LoraExpand::Args& args) {
  const int64_t count = args.lora_b_weights[0].size(0);
  if (args.output_tensor.numel() == 0 || count == 0) return {};
  const TokenAdapters adapters(args.token_lora_mapping, count);
  const Value inputs = Wide(args.inputs);
  return Update(args.output_tensor, [&](const Value& out) -> Status {
    int64_t slice = 0, left = args.offset_start;
    for (const Tensor& stack : args.lora_b_weights) {
      const Value columns = out("narrow", 1, left, stack.size(-2));
      Value y = adapters.Multiply(inputs("select.int", 0, slice++), stack);
      if (args.add_inputs) y = y + columns;
      y = As(y, args.output_tensor.dtype());
      INFINI_OPS_RETURN_IF_ERROR(
          Write(columns, Where(adapters.has_adapter(), y, columns)));
      left += stack.size(-2);
    }
    return {};
  });
}

}  // namespace infini::ops::aten
