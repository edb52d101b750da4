#include "ops/kernels/attention/attention.h"
#include "ops/kernels/attention/gpu/kernels.h"
#include "ops/kernels/attention/sm80/kernels.h"

namespace infini::ops::gpu {
namespace {

bool IsEmpty(const Attention& attention) {
  return attention.heads == 0 || attention.query_capacity == 0;
}

#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
bool WouldLeaveTensorCores(const Attention& attention) {
  return attention.batch > 0 && LayerSuitsTensorCores(attention);
}
#endif

}  // namespace

KernelTable<Attention> AttentionKernels() {
  static constexpr KernelEntry<Attention> kKernels[] = {
      {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
#ifdef INFINI_OPS_HAS_NVIDIA_KERNELS
      {"low_latency_decode", kNativeImplementation, SupportsLowLatencyDecode,
       NoWorkspace, RunLowLatencyDecode},
      {"split_kv_decode", kAmpereVariant, SupportsDecode, DecodeWorkspace,
       RunDecode},
      {"fixed_split_decode", kNativeImplementation, SupportsFixedSplitDecode,
       NoWorkspace, RunFixedSplitDecode, kBatchInvariant},
      {"fixed_split_prefill", kNativeImplementation, SupportsFixedSplitPrefill,
       FixedSplitPrefillWorkspace, RunFixedSplitPrefill, kBatchInvariant},
      {"hopper_prefill", kNativeImplementation, SupportsHopperPrefill,
       HopperPrefillWorkspace, RunHopperPrefill},
      {"ampere_prefill", kAmpereVariant, SupportsAmperePrefill,
       AmperePrefillWorkspace, RunAmperePrefill, kBatchInvariant},
      Refusal(WouldLeaveTensorCores,
              "tensor cores then take no mask, no `cache_leftpad` in pages, "
              "and only heads that are aligned to 16 bytes; "
              "`implementation_index=2` takes any call",
              kAmpereVariant),
#else
      {"mma", kNativeImplementation, SupportsMmaAttention,
       MmaAttentionWorkspace, RunMmaAttention},
#endif
      {"simt", kAnyVariant, AnyProblem, SimtWorkspace, RunSimtAttention,
       kBatchInvariant},
  };
  return kKernels;
}

}  // namespace infini::ops::gpu
