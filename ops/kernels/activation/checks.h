// The checks that activations share.

#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_CHECKS_H_

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// For a gated activation, from [..., 2 * d] to [..., d].
Status CheckGated(const Tensor& input);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_CHECKS_H_
