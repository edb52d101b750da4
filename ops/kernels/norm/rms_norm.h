// No include guard: the CPU backend reads this once per instruction set.
#include "ops/kernels/norm/weight_offset.h"
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

template <class Row, class V = typename Row::Value>
INFINI_OPS_INLINE V InverseRms(Row& row, const Constant& eps) {
  return Rsqrt(Mean(row, [](V x) { return x * x; }) + Splat<V>(eps));
}

struct RmsNormProgram : RowProgram {
  static constexpr int kParameters = 1;

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V scale = InverseRms(row, eps), offset = Splat<V>(weight_offset);
    row.Write([=](V x, V weight) { return x * scale * (weight + offset); });
  }

  Constant eps;
  float weight_offset = kNoWeightOffset;
};

struct LeanRmsNormProgram : RmsNormProgram {
  static constexpr RowTuning kTuning = RowTuning::kLean;
};

INFINI_OPS_END_KERNEL
