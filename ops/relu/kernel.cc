#include "infini/ops/relu.h"
#include "platforms/portable/elementwise.h"

INFINI_OPS_BEGIN_KERNEL

struct ReluFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    return Select(x < Splat<V>(0), Splat<V>(0), x);
  }
};

using ReluKernel = UnaryKernel<Relu, ReluFunctor>;

INFINI_OPS_END_KERNEL
