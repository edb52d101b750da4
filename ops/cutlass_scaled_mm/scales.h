#ifndef INFINI_OPS_OPS_CUTLASS_SCALED_MM_SCALES_H_
#define INFINI_OPS_OPS_CUTLASS_SCALED_MM_SCALES_H_

#include <algorithm>
#include <cstdint>

#include "infini/ops/cutlass_scaled_mm.h"
#include "ops/kernels/grouped_gemm/grouped_gemm.h"
#include "platforms/portable/rounding.h"

namespace infini::ops {

// The shape of block scales for `b`.
inline Tensor::Shape BlocksOf(const Tensor& b) {
  return {DivideUp(b.size(0), BlockScales::kSide),
          DivideUp(b.size(1), BlockScales::kSide)};
}

// Where `scale_b` could be for blocks or for columns, `scale_a` decides.
inline bool HasBlockScales(const CutlassScaledMm::Args& args) {
  const Tensor &scale_a = args.scale_a, &scale_b = args.scale_b;
  if (scale_b.shape() != Span<int64_t>(BlocksOf(args.b)) ||
      scale_b.numel() <= 1)
    return false;
  return scale_b.numel() != args.b.size(1) ||
         (scale_a.rank() >= std::min(args.a.rank(), 2) && scale_a.size(-1) > 1);
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_CUTLASS_SCALED_MM_SCALES_H_
