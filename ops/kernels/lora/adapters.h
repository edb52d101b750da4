// The weights of LoRA adapters. Each slice of a layer, such as Q, K or V, has a
// stack of them: [adapters, N, K], or [adapters, 1, N, K].

#ifndef INFINI_OPS_OPS_KERNELS_LORA_ADAPTERS_H_
#define INFINI_OPS_OPS_KERNELS_LORA_ADAPTERS_H_

#include <cstdint>
#include <string_view>

#include "infini/ops/runtime/span.h"
#include "infini/ops/runtime/status.h"
#include "infini/ops/runtime/tensor.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// Returns one matrix of a stack, or of another tensor of rank 3.
inline View2D MatrixOf(const Tensor& stack, int64_t index) {
  View1D first = View1D::Along(stack);
  first.data += index * ByteStride(stack, 0);
  return {first, ByteStride(stack, -2)};
}

// Checks that there are stacks, all of one dtype and number of adapters, and
// with a K of `depth`.
Status CheckStacks(std::string_view name, Span<Tensor> stacks, int64_t depth);

// Checks each token's adapter. A negative one is none.
Status CheckMapping(const Tensor& mapping, Span<Tensor> stacks);

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_LORA_ADAPTERS_H_
