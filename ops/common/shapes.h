// Checks that a family of operators shares. Most return the output's spec.

#ifndef INFINI_OPS_OPS_COMMON_SHAPES_H_
#define INFINI_OPS_OPS_COMMON_SHAPES_H_

#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Routing kernels hold numbers for each expert in their fastest memory.
inline constexpr int kMostExperts = 1024;

// For a gated activation, from [..., 2 * d] to [..., d].
StatusOr<TensorSpec> CheckGated(const Tensor& input);

// For a norm of [..., d], whose parameters are [d] or left out.
StatusOr<TensorSpec> CheckNorm(const Tensor& input, const Tensor& weight,
                               const Tensor& bias = {});

// Checks that the type which a norm of `dtype` computes in holds `eps`, as
// neither infinity nor zero unless it is that.
Status CheckEpsilon(std::string_view name, double eps, DataType dtype);

// Returns the sizes that come before those of a matrix.
Tensor::Shape BatchShape(const Tensor& tensor);

// For `a @ b`, by the rules of torch.matmul. Neither is 0-d.
StatusOr<TensorSpec> CheckProduct(std::string_view a_name, const Tensor& a,
                                  std::string_view b_name, const Tensor& b);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_COMMON_SHAPES_H_
