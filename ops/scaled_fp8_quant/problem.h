#ifndef INFINI_OPS_OPS_SCALED_FP8_QUANT_PROBLEM_H_
#define INFINI_OPS_OPS_SCALED_FP8_QUANT_PROBLEM_H_

#include "infini/ops/scaled_fp8_quant.h"
#include "ops/kernels/quantization/quantization.h"

namespace infini::ops {

inline Quantization QuantizationOf(const ScaledFp8Quant::Args& args) {
  return {DataType::kFloat8E4M3,
          args.input,
          args.scale,
          args.scale_ub,
          args.out,
          args.scale_out,
          !args.scale.defined() && !args.use_per_token_if_dynamic};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_SCALED_FP8_QUANT_PROBLEM_H_
