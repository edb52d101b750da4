// The checks that norms share.

#ifndef INFINI_OPS_OPS_KERNELS_NORM_CHECKS_H_
#define INFINI_OPS_OPS_KERNELS_NORM_CHECKS_H_

#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// For a norm of [..., d], whose parameters are [d] or left out.
Status CheckNorm(const Tensor& input, const Tensor& weight,
                 const Tensor& bias = {});

// Checks that the type which a norm of `dtype` computes in holds `eps`, as
// neither infinity nor zero unless it is that.
Status CheckEpsilon(std::string_view name, double eps, DataType dtype);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_NORM_CHECKS_H_
