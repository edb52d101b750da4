// The gated activation of a GEMM's float32 sums, where its kernel has none in
// the epilogue.

#ifndef INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_SUMS_H_
#define INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_SUMS_H_

#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/activation/gate.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

// A row has `n` sums, and half as many results.
namespace cpu {
void GateSums(const Gate& gate, int64_t n, float* sums, const View1D& out);
}  // namespace cpu

namespace gpu {
Status GateSums(int device, const Gate& gate, int64_t rows, int64_t n,
                const float* sums, const View2D& out);
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_ACTIVATION_GATE_SUMS_H_
