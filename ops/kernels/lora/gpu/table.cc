#include "ops/kernels/lora/gpu/kernels.h"
#include "ops/kernels/lora/lora_gemm.h"
#include "ops/kernels/lora/sm80/kernels.h"

namespace infini::ops::gpu {

KernelTable<LoraGemm> LoraGemmKernels() {
  static constexpr KernelEntry<LoraGemm> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"skinny_gemm", kNativeImplementation, SupportsSkinnyShrink, NoWorkspace,
       RunSkinnyShrink},
      {"multistage", kNativeImplementation, SupportsMultistageShrink,
       NoWorkspace, RunMultistageShrink},
      {"streaming", kNativeImplementation, SupportsStreamingExpand, NoWorkspace,
       RunStreamingExpand},
#endif
      {"bgmv", kAnyVariant, SupportsBgmv, NoWorkspace, RunBgmv},
      {"simt", kAnyVariant, AnyProblem, NoWorkspace, RunSimtLoraGemm,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
