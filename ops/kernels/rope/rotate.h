// No include guard: the CPU backend reads this once per instruction set.
#include "platforms/portable/kernel.h"

INFINI_OPS_BEGIN_KERNEL

template <class V>
INFINI_OPS_INLINE void Rotate(V& first, V& second, V cosine, V sine) {
  const V turned = MulAdd(Splat<V>(-1) * second, sine, first * cosine);
  second = MulAdd(first, sine, second * cosine);
  first = turned;
}

INFINI_OPS_END_KERNEL
