#ifndef INFINI_OPS_OPS_SCALED_INT8_QUANT_PROBLEM_H_
#define INFINI_OPS_OPS_SCALED_INT8_QUANT_PROBLEM_H_

#include "infini/ops/scaled_int8_quant.h"
#include "ops/kernels/quantization/quantization.h"
#include "platforms/portable/views.h"

namespace infini::ops {

inline Quantization QuantizationOf(const ScaledInt8Quant::Args& args) {
  return {DataType::kInt8,        args.input, args.scale,
          /*scale_ub=*/kNoTensor, args.out,   args.scale_out};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_SCALED_INT8_QUANT_PROBLEM_H_
