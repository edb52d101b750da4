#ifndef INFINI_OPS_OPS_QUANTIZED_LINEAR_GATE_H_
#define INFINI_OPS_OPS_QUANTIZED_LINEAR_GATE_H_

#include "infini/ops/quantized_linear.h"
#include "ops/kernels/activation/gate_options.h"

namespace infini::ops {

inline Gate GateOf(const QuantizedLinear::Args& args) {
  return args.activation ? Gate{GateKindOf(*args.activation)} : Gate{};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_QUANTIZED_LINEAR_GATE_H_
