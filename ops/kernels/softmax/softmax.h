// No include guard: the CPU backend reads this once per instruction set.
#include "platforms/portable/rowwise.h"

INFINI_OPS_BEGIN_KERNEL

struct SoftmaxProgram : RowProgram {
  template <class Row>
  INFINI_OPS_INLINE void operator()(Row& row) const {
    using V = typename Row::Value;
    const V max = Max(row, [](V x) { return x; });
    const V scale =
        Divide(Splat<V>(1), Sum(row, [=](V x) { return FastExp(x - max); }));
    row.Write([=](V x) { return FastExp(x - max) * scale; });
  }
};

INFINI_OPS_END_KERNEL
