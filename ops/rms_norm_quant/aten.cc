#include "ops/kernels/norm/aten.h"
#include "infini/ops/rms_norm_quant.h"
#include "ops/kernels/quantization/fused.h"

namespace infini::ops::aten {

Status Compose(const RmsNormQuant::Args& args) {
  Value x = args.input;
  if (args.residual.defined()) {
    x = x + args.residual;
    INFINI_OPS_RETURN_IF_ERROR(Write(args.residual, x));
  }
  // The layout would change a sum's last bit, and with it a quantized value.
  return QuantizeResults(
      FusedQuantizationOf(args),
      Normalized(x("contiguous"), args.input.dtype(), args.weight, args.epsilon,
                 args.zero_centered_weight));
}

}  // namespace infini::ops::aten
