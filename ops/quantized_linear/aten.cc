#include "ops/kernels/packed_weight/aten.h"
#include "infini/ops/quantized_linear.h"
#include "ops/kernels/activation/aten.h"
#include "ops/kernels/activation/gate_options.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const QuantizedLinear::Args& args) {
  if (args.out.numel() == 0) return {};
  Value out = Wide(args.input)(
      "linear", Dequantized(PackedWeight::Of(args.weight), args.weight));
  if (args.bias.defined()) out = out + Wide(args.bias);
  return Write(args.out,
               Gated(LayerGateOf(args.activation), out, args.out.size(-1)));
}

}  // namespace infini::ops::aten
