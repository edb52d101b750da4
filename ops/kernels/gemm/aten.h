#ifndef INFINI_OPS_OPS_KERNELS_GEMM_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_ATEN_H_

#include "platforms/torch/arithmetic.h"

namespace infini::ops::aten {

// A linear layer's results in float32, before any rounding to a half type.
inline Value SumsOf(const Tensor& input, const Tensor& weight,
                    const Tensor& bias) {
  const auto wide = [](const Tensor& tensor) {
    return As(ForBlas(tensor), DataType::kFloat32);
  };
  const Value sums = wide(input)("linear", wide(weight));
  return bias.defined() ? sums + Wide(bias) : sums;
}

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_ATEN_H_
