#include "ops/kernels/gemm/gemm.h"
#include "ops/kernels/gemm/gpu/kernels.h"
#include "ops/kernels/gemm/sm80/kernels.h"
#include "ops/kernels/gemm/sm90/kernels.h"

namespace infini::ops::gpu {

#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
namespace {

// Under batch invariance, a kernel may stand in for the Hopper GEMM if it gives
// its bits, or if it takes all of a layer's calls.
template <bool (*kSupports)(const GemmProblem&)>
bool StandsInForHopper(const GemmProblem& gemm) {
  return is_batch_invariant() && kSupports(gemm) && SupportsHopperLinear(gemm);
}

}  // namespace
#endif

KernelTable<GemmProblem> GemmKernels() {
  static constexpr KernelEntry<GemmProblem> kKernels[] = {
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"gemv", kNativeImplementation, SupportsGemv, NoWorkspace, RunGemv},
      {"skinny_gemm", kNativeImplementation, SupportsSkinnyGemm, NoWorkspace,
       RunSkinnyGemm},
      {"narrow_gemm", kNativeImplementation,
       StandsInForHopper<SupportsNarrowGemm>, NoWorkspace, RunNarrowGemm,
       kBatchInvariant},
      {"in_order_gemm", kNativeImplementation,
       StandsInForHopper<SupportsInOrderGemm>, NoWorkspace, RunInOrderGemm,
       kBatchInvariant},
      {"hopper_gemm", kNativeImplementation, SupportsHopperLinear, NoWorkspace,
       RunHopperLinear, kBatchInvariant},
      Refusal(WeightsSuitHopper,
              "this layer's inputs and outputs then need contiguous rows that "
              "are aligned to 16 bytes"),
#endif
      {"gate", kNativeImplementation, IsGated, UnfusedGateWorkspace,
       RunUnfusedGate, kBatchInvariant},
      {"gate", kAnyVariant, IsGated, UnfusedGateWorkspace, RunSimtAndGate,
       kBatchInvariant},
      {"blas", kNativeImplementation, SupportsBlasGemm, BlasGemmWorkspace,
       RunBlasGemm},
      {"simt", kAnyVariant, AnyProblem, NoWorkspace, RunSimtGemm,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
