// The gated activations in ATen calls.

#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_ATEN_H_

#include <cstdint>

#include "ops/kernels/activation/gate.h"
#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// From [..., 2 * width] to [..., width]. With no gate, it returns `both`.
Value Gated(const Gate& how, const Value& both, int64_t width);

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_ATEN_H_
