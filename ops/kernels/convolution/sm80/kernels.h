#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_KERNELS_H_

#include <cstddef>

#include "ops/kernels/convolution/problem.h"

namespace infini::ops::gpu {

// Half types on tensor cores. It copies the input and the weights to the
// workspace, unless they have their channels last.
bool SupportsImplicitGemm(const ConvProblem& problem);
size_t ImplicitGemmWorkspace(const ConvProblem& problem);
Status RunImplicitGemm(const ConvProblem& problem);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_SM80_KERNELS_H_
