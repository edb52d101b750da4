#include "ops/kernels/recurrent/causal_conv.h"
#include "ops/kernels/recurrent/gpu/kernels.h"
#include "ops/kernels/recurrent/scan.h"
#include "ops/kernels/recurrent/sm80/kernels.h"

namespace infini::ops::gpu {
namespace {

template <class Rule>
constexpr KernelEntry<Rule> kScanKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
    {"chunked_scan", kNativeImplementation, SupportsChunkedScan,
     ChunkedScanWorkspace, RunChunkedScan},
#endif
    {"recurrence", kAnyVariant, AnyProblem, NoWorkspace, RunRecurrence},
};

}  // namespace

KernelTable<DeltaRule> DeltaRuleKernels() { return kScanKernels<DeltaRule>; }

KernelTable<SelectiveScan> SelectiveScanKernels() {
  return kScanKernels<SelectiveScan>;
}

KernelTable<CausalConv> CausalConvKernels() {
  static constexpr KernelEntry<CausalConv> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing},
      {"sliding_window", kAnyVariant, SupportsSlidingWindow,
       SlidingWindowWorkspace, RunSlidingWindow},
      {"direct", kAnyVariant, AnyProblem, DirectCausalConvWorkspace,
       RunDirectCausalConv},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
