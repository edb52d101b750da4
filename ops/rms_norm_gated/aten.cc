#include "ops/kernels/norm/aten.h"
#include "infini/ops/rms_norm_gated.h"
#include "platforms/portable/views.h"

namespace infini::ops::aten {

Status Compose(const RmsNormGated::Args& args) {
  if (args.out.numel() == 0) return {};
  const auto gated = [&](const Value& x) {
    if (!args.z.defined()) return x;
    return x * Wide(args.z)(args.activation == "sigmoid" ? "sigmoid" : "silu");
  };
  const Value x = args.norm_before_gate ? Wide(args.x) : gated(Wide(args.x));
  const Value groups =
      x("reshape", Integers{-1, args.group_size.value_or(args.x.size(-1))});
  Value y = Normalized(groups, args.x.dtype(), kNoTensor, args.eps)(
      "reshape", args.x.shape());
  if (args.weight.defined()) y = y * Wide(args.weight);
  if (args.bias.defined()) y = y + Wide(args.bias);
  return Write(args.out, args.norm_before_gate ? gated(y) : y);
}

}  // namespace infini::ops::aten
