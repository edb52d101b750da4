// Computes each element of an output from the same element of its inputs, on
// whichever backend is compiling the kernel:
//
//   struct Formula {
//     template <class V>
//     INFINI_OPS_INLINE V operator()(V a, V b) const { return a * b; }
//   };
//
//   Elementwise<Formula, 2, Op::kDataTypes> map(result_dtype, {&out, &a, &b});
//   map(Formula{}, {out.data(), a.data(), b.data()});
//
// The constructor plans for the tensors' geometry; a call takes the addresses.
// Inputs broadcast to the output, and any operand may have any layout and
// dtype. A 0-d input on the CPU serves every device.
//
// `V` is a SIMD vector on the CPU and a number on a GPU. Formulas use + - *,
// Splat, MulAdd, and Divide, Exp and Rsqrt, which are within 2 ulp. Half types
// arrive as float32, and the result is rounded once, to `result_dtype`. MulAdd
// wraps on integers.

// No include guard: the CPU backend reads this once per instruction set.
#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/elementwise.cuh"
#else
#include "platforms/cpu/elementwise-inl.h"
#endif
