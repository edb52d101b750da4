#include "ops/kernels/recurrent/causal_conv.h"
#include "ops/kernels/recurrent/gpu/kernels.h"
#include "ops/kernels/recurrent/scan.h"
#include "ops/kernels/recurrent/sm80/kernels.h"

namespace infini::ops::gpu {
namespace {

template <class Rule>
constexpr KernelEntry<Rule> kScanKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
    {"chunked_scan", kNativeImplementation, SupportsChunkedScan,
     ChunkedScanWorkspace, RunChunkedScan, kBatchInvariant},
#endif
    {"recurrence", kAnyVariant, AnyProblem, NoWorkspace, RunRecurrence,
     kBatchInvariant},
};

}  // namespace

KernelTable<DeltaRule> DeltaRuleKernels() { return kScanKernels<DeltaRule>; }

KernelTable<SelectiveScan> SelectiveScanKernels() {
  return kScanKernels<SelectiveScan>;
}

KernelTable<CausalConv> CausalConvKernels() {
  static constexpr KernelEntry<CausalConv> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
      {"sliding_window", kAnyVariant, SupportsSlidingWindow,
       SlidingWindowWorkspace, RunSlidingWindow, kBatchInvariant},
      {"direct", kAnyVariant, AnyProblem, DirectCausalConvWorkspace,
       RunDirectCausalConv, kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
