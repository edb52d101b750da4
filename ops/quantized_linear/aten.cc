#include "ops/kernels/packed_weight/aten.h"
#include "infini/ops/quantized_linear.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

Status Compose(const QuantizedLinear::Args& args) {
  if (args.out.numel() == 0) return {};
  const Value out = Wide(args.input)(
      "linear", Dequantized(PackedWeight::Of(args.weight), args.weight));
  return Write(args.out, args.bias.defined() ? out + Wide(args.bias) : out);
}

}  // namespace infini::ops::aten
