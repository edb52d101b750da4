#ifndef INFINI_OPS_OPS_GEMM_FACTORS_H_
#define INFINI_OPS_OPS_GEMM_FACTORS_H_

#include <cstdint>
#include <optional>

#include "ops/kernels/gemm/plan.h"

namespace infini::ops {

// Returns the geometry of op(tensor).
inline Tensor FactorOf(const Tensor& tensor, std::optional<int64_t> transpose) {
  return transpose.value_or(0) ? Transposed(tensor) : tensor;
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_GEMM_FACTORS_H_
