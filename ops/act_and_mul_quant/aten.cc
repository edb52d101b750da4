#include "ops/kernels/activation/aten.h"
#include "infini/ops/act_and_mul_quant.h"
#include "ops/kernels/activation/gate_options.h"
#include "ops/kernels/quantization/fused.h"

namespace infini::ops::aten {

Status Compose(const ActAndMulQuant::Args& args) {
  // The layout would change a result's last bit, and with it a quantized value.
  const Value both = Wide(args.input)("contiguous");
  return QuantizeResults(FusedQuantizationOf(args),
                         Gated(GateOf(args), both, args.out.size(-1)));
}

}  // namespace infini::ops::aten
