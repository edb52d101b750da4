// Attention on NVIDIA's tensor cores. These kernels need a half type, no mask,
// and heads of at most 256 elements that are whole aligned packs of 16 bytes.
// They also clear the padding tokens, which saves a launch.

#ifndef INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_
#define INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_

#include <cstddef>
#include <string_view>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/attention/attention.h"

namespace infini::ops::gpu {

// The implementation index that leaves out the Hopper kernel.
inline constexpr int kAmpereVariant = 1;

// For a batch of short sequences.
inline constexpr std::string_view kSplitKvDecode = "split_kv_decode";
bool SupportsDecode(const Attention& attention);
size_t DecodeWorkspace(const Attention& attention);
Status RunDecode(const Attention& attention);

// Packed sequences may be short or long, and only the device knows. So these
// two may first launch the decode, for the short ones.
bool SupportsHopperPrefill(const Attention& attention);
size_t HopperPrefillWorkspace(const Attention& attention);
Status RunHopperPrefill(const Attention& attention);

bool SupportsAmperePrefill(const Attention& attention);
Status RunAmperePrefill(const Attention& attention);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_ATTENTION_SM80_KERNELS_H_
