// The convolution kernels that every vendor has.

#ifndef INFINI_OPS_OPS_KERNELS_CONVOLUTION_GPU_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_CONVOLUTION_GPU_KERNELS_H_

#include <cstddef>

#include "ops/kernels/convolution/problem.h"

namespace infini::ops::gpu {

// For a few filters in each group.
bool SupportsDepthwise(const ConvProblem& problem);
Status RunDepthwise(const ConvProblem& problem);

bool SupportsFloat32ImplicitGemm(const ConvProblem& problem);
Status RunFloat32ImplicitGemm(const ConvProblem& problem);

// It copies the windows out a chunk at a time, for the dense GEMM.
size_t Im2colWorkspace(const ConvProblem& problem);
Status RunIm2col(const ConvProblem& problem);

// Far slower, but it needs no BLAS library and no workspace.
Status RunDirectConv(const ConvProblem& problem);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_CONVOLUTION_GPU_KERNELS_H_
