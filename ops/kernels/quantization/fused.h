// Quantization as the last step of a fused operator. Its Quantization has the
// operator's own `input`, and a `scale_out` of [..., groups].

#ifndef INFINI_OPS_OPS_KERNELS_QUANTIZATION_FUSED_H_
#define INFINI_OPS_OPS_KERNELS_QUANTIZATION_FUSED_H_

#include <cstdint>
#include <optional>

#include "ops/kernels/quantization/quantization.h"

namespace infini::ops {

template <class Args>
Quantization FusedQuantizationOf(const Args& args) {
  return {args.quant_dtype.value_or(DataType::kFloat8E4M3),
          args.input,
          args.scale,
          args.scale_ub,
          args.out,
          args.scale_out};
}

// For rows of `width` results.
Status CheckFusedQuantization(const Quantization& call, int64_t width,
                              std::optional<int64_t> group_size);

namespace aten {
class Value;

// `results` are float32, in the shape of `out`.
Status QuantizeResults(const Quantization& call, const Value& results);
}  // namespace aten

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_QUANTIZATION_FUSED_H_
