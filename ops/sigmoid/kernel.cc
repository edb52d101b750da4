#include "infini/ops/sigmoid.h"
#include "ops/kernels/activation/activations.h"

INFINI_OPS_BEGIN_KERNEL

struct SigmoidFunctor : SlowFunctor {
  template <class V>
  INFINI_OPS_INLINE V operator()(V x) const {
    return TimesSigmoid(Splat<V>(1), x);
  }
};

using SigmoidKernel = UnaryKernel<Sigmoid, SigmoidFunctor>;

INFINI_OPS_END_KERNEL
