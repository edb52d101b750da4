#include "infini/ops/relu_squared.h"
#include "platforms/portable/elementwise.h"

INFINI_OPS_BEGIN_KERNEL

struct ReluSquaredFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    return Select(x < Splat<V>(0), Splat<V>(0), x * x);
  }
};

using ReluSquaredKernel = UnaryKernel<ReluSquared, ReluSquaredFunctor>;

INFINI_OPS_END_KERNEL
