// Batched LoRA in ATen calls, none of which waits for the device.

#ifndef INFINI_OPS_OPS_KERNELS_LORA_ATEN_H_
#define INFINI_OPS_OPS_KERNELS_LORA_ATEN_H_

#include <cstdint>

#include "platforms/torch/compose.h"

namespace infini::ops::aten {

// Each token's adapter. One out of range is none.
class TokenAdapters {
 public:
  // There must be an adapter, and a token.
  TokenAdapters(const Tensor& mapping, int64_t count);

  // [T, 1]
  const Value& has_adapter() const { return has_adapter_; }

  // Multiplies each row of `x` by its adapter's matrix, in float32. The rows
  // with no adapter hold anything.
  Value Multiply(const Value& x, const Tensor& stack) const;

 private:
  int64_t tokens_, count_;
  Value ids_, has_adapter_;
};

}  // namespace infini::ops::aten

#endif  // INFINI_OPS_OPS_KERNELS_LORA_ATEN_H_
