#include "ops/kernels/grouped_gemm/gpu/kernels.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "ops/kernels/grouped_gemm/sm80/kernels.h"
#include "ops/kernels/grouped_gemm/sm90/kernels.h"

namespace infini::ops::gpu {

#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
namespace {

// It stands in for the Hopper GEMM, whose bits it gives.
bool StandsInForHopper(const GroupedGemm& p) {
  return is_batch_invariant() && SupportsInOrderStreaming(p) &&
         (SupportsHopperGemm(p) || SupportsHopperPackedGemm(p));
}

}  // namespace
#endif

KernelTable<GroupedGemm> GroupedGemmKernels() {
  static constexpr KernelEntry<GroupedGemm> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"hopper_w8a8", kNativeImplementation, SupportsHopperFloat8Gemm,
       HopperFloat8GemmWorkspace, RunHopperFloat8Gemm, kBatchInvariant},
      {"in_order_streaming", kNativeImplementation, StandsInForHopper,
       StreamingGemmWorkspace, RunInOrderStreaming, kBatchInvariant},
      {"hopper_gemm", kNativeImplementation, SupportsHopperGemm, NoWorkspace,
       RunHopperGemm, kBatchInvariant},
      {"hopper_packed", kNativeImplementation, SupportsHopperPackedGemm,
       NoWorkspace, RunHopperPackedGemm, kBatchInvariant},
      Refusal(WeightsSuitHopper,
              "these weights' inputs and outputs then need contiguous rows "
              "that are aligned to 16 bytes"),
      {"fp8_blas", kNativeImplementation, SupportsFp8Gemm, Fp8GemmWorkspace,
       RunFp8Gemm},
      {"streaming", kNativeImplementation, SupportsStreamingGemm,
       StreamingGemmWorkspace, RunStreamingGemm},
      {"multistage", kNativeImplementation, SupportsMultistage, NoWorkspace,
       RunMultistage},
#else
      {"mma", kNativeImplementation, SupportsMmaGemm, MmaGemmWorkspace,
       RunMmaGemm},
#endif
      {"dequantize", kNativeImplementation, SupportsDequantizingGemm,
       DequantizingGemmWorkspace, RunDequantizingGemm},
      {"gate", kNativeImplementation, SupportsUnfusedGate, UnfusedGateWorkspace,
       RunUnfusedGate},
      {"simt", kAnyVariant, AnyProblem, NoWorkspace, RunSimtGroupedGemm,
       kBatchInvariant},
  };
  return kKernels;
}

bool FitsTilesToRows([[maybe_unused]] int device) {
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
  return HasHopperGemm(device);
#else
  return false;
#endif
}

}  // namespace infini::ops::gpu
