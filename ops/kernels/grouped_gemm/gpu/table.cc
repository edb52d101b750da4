#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"

namespace infini::ops::gpu {

KernelTable<GroupedGemm> GroupedGemmKernels() {
  static constexpr KernelEntry<GroupedGemm> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"hopper_gemm", kNativeImplementation, SupportsHopperGemm, NoWorkspace,
       RunHopperGemm},
      {"hopper_w8a8", kNativeImplementation, SupportsHopperFloat8Gemm,
       HopperFloat8GemmWorkspace, RunHopperFloat8Gemm},
      {"hopper_packed", kNativeImplementation, SupportsHopperPackedGemm,
       NoWorkspace, RunHopperPackedGemm},
      {"fp8_blas", kNativeImplementation, SupportsFp8Gemm, Fp8GemmWorkspace,
       RunFp8Gemm},
      {"streaming", kNativeImplementation, SupportsStreamingGemm,
       StreamingGemmWorkspace, RunStreamingGemm},
      {"multistage", kNativeImplementation, SupportsMultistage, NoWorkspace,
       RunMultistage},
#endif
      {"dequantize", kNativeImplementation, SupportsDequantizingGemm,
       DequantizingGemmWorkspace, RunDequantizingGemm},
      {"gate", kNativeImplementation, SupportsUnfusedGate, UnfusedGateWorkspace,
       RunUnfusedGate},
      {"simt", kAnyVariant, AnyProblem, NoWorkspace, RunSimtGroupedGemm},
  };
  return kKernels;
}

bool FitsTilesToRows(int device) {
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
  return HasHopperGemm(device);
#else
  return false;
#endif
}

}  // namespace infini::ops::gpu
