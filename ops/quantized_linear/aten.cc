#include "ops/kernels/packed_weight/aten.h"
#include "ops/kernels/activation/aten.h"
#include "ops/quantized_linear/gate.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const QuantizedLinear::Args& args) {
  if (args.out.numel() == 0) return {};
  Value out = Wide(args.input)(
      "linear", Dequantized(PackedWeight::Of(args.weight), args.weight));
  if (args.bias.defined()) out = out + Wide(args.bias);
  return Write(args.out, args.activation
                             ? Gated(GateOf(args), out, args.out.size(-1))
                             : out);
}

}  // namespace infini::ops::aten
