// No include guard: the CPU backend reads this once per instruction set.
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct RmsNormProgram : RowProgram {
  static constexpr int kParameters = 1;

  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V scale = Rsqrt(Mean(row, [](V x) { return x * x; }) + Splat<V>(eps));
    row.Write([=](V x, V weight) { return x * scale * weight; });
  }

  Constant eps;
};

INFINI_OPS_END_KERNEL
