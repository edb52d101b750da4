#include "ops/kernels/lora/aten.h"
#include "infini/ops/lora_shrink.h"

namespace infini::ops::aten {

Status Compose(const LoraShrink::Args& args) {
  const Tensor& out = args.output_tensor;
  const int64_t count = args.lora_a_weights[0].size(0);
  if (out.numel() == 0) return {};
  if (count == 0) return Write(out, Call("new_zeros", out, Integers()));
  const TokenAdapters adapters(args.token_lora_mapping, count);
  const Value x = Wide(args.inputs);
  Value::List slices;
  for (const Tensor& stack : args.lora_a_weights)
    slices.push_back(adapters.Multiply(x, stack));
  return Write(out, Where(adapters.has_adapter(),
                          Call("stack", slices) * args.scaling, 0));
}

}  // namespace infini::ops::aten
