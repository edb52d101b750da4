// The shapes of a batched GEMM.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_SHAPES_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_SHAPES_H_

#include <string_view>

#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"

namespace infini::ops {

// Returns the sizes that come before those of a matrix.
Tensor::Shape BatchShape(const Tensor& tensor);

// For `a @ b`, by the rules of torch.matmul. Neither is 0-d.
Status CheckGemm(std::string_view a_name, const Tensor& a,
                 std::string_view b_name, const Tensor& b);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_SHAPES_H_
