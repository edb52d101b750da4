// Attention on NVIDIA's tensor cores. These kernels need an output of a half
// type, and heads that are whole aligned packs of 16 bytes, with at most 512
// elements, or MLA's 576. They also clear the padding tokens, which saves a
// launch.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_

#include <cstddef>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops::gpu {

// The implementation index that leaves out the Hopper kernel.
inline constexpr int kAmpereVariant = 1;

// Whether they would take the layer's heads, in a call that suits them.
bool LayerSuitsTensorCores(const Attention& attention);

// For a batch whose sequences all have few rows and, unless there is only one,
// room for few keys.
bool SupportsLowLatencyDecode(const Attention& attention);
Status RunLowLatencyDecode(const Attention& attention);

// For any batch whose sequences all have few rows.
bool SupportsDecode(const Attention& attention);
size_t DecodeWorkspace(const Attention& attention);
Status RunDecode(const Attention& attention);

// For the calls of low-latency decode, at any length, under batch invariance.
// It gives the bits of the fixed-split prefill.
bool SupportsFixedSplitDecode(const Attention& attention);
Status RunFixedSplitDecode(const Attention& attention);

// Each of the rest takes any batch in one launch, with its decodes.
bool SupportsHopperPrefill(const Attention& attention);
size_t HopperPrefillWorkspace(const Attention& attention);
Status RunHopperPrefill(const Attention& attention);

// The Hopper prefill under batch invariance.
bool SupportsFixedSplitPrefill(const Attention& attention);
size_t FixedSplitPrefillWorkspace(const Attention& attention);
Status RunFixedSplitPrefill(const Attention& attention);

bool SupportsAmperePrefill(const Attention& attention);
size_t AmperePrefillWorkspace(const Attention& attention);
Status RunAmperePrefill(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_
