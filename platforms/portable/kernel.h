// What a kernel is written with, on whichever backend is compiling it. Its code
// stands between INFINI_OPS_BEGIN_KERNEL and INFINI_OPS_END_KERNEL.
//
// A functor is an INFINI_OPS_INLINE template over `V`, which is a SIMD vector
// on the CPU and a number on a GPU. Half types arrive as float32. It may use:
//
//   + - * < > ==             Of floats. Comparisons also of integers.
//   Splat<V>(number)         From a literal or a Constant.
//   Select(condition, a, b)
//   Multiply, MulAdd         These wrap on integers.
//   Polynomial(x, c0, c1...)
//   Abs, Maximum             What Maximum does with NaN differs by backend.
//   Divide, Exp, Rsqrt       Within 2 ulp.
//   DivideByOnePlus(a, b)    a / (1 + b), where b is not negative.
//   FastExp(x)               Within 2 + |x| ulp, as if x had been rounded.
//   ExpOfTerm(x)             FastExp for a sum of at least 1, with x up to 0.
//                            A result that is subnormal may be 0.
//   Pow, Erfc                Slow.
//   kIsDouble<V>

// No include guard: the CPU backend reads this once per instruction set.
#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"
#else
#include "platforms/cpu/math-inl.h"
#endif
