#include "ops/kernels/convolution/gpu/kernels.h"
#include "ops/kernels/convolution/problem.h"
#include "ops/kernels/convolution/sm80/kernels.h"

namespace infini::ops::gpu {

KernelTable<ConvProblem> ConvKernels() {
  static constexpr KernelEntry<ConvProblem> kKernels[] = {
      {"depthwise", kAnyVariant, SupportsDepthwise, NoWorkspace, RunDepthwise,
       kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"implicit_gemm", kNativeImplementation, SupportsImplicitGemm,
       ImplicitGemmWorkspace, RunImplicitGemm},
#endif
      {"float32_implicit_gemm", kNativeImplementation,
       SupportsFloat32ImplicitGemm, NoWorkspace, RunFloat32ImplicitGemm},
      {"im2col", kNativeImplementation, AnyProblem, Im2colWorkspace, RunIm2col},
      {"direct", kAnyVariant, AnyProblem, NoWorkspace, RunDirectConv,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
