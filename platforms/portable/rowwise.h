// Runs a program on each row (the last dimension) of a float tensor, on
// whichever backend is compiling the kernel:
//
//   struct Program {
//     template <class Row>
//     INFINI_OPS_INLINE void operator()(Row& row) const {
//       using V = typename Row::Value;
//       const V mean = row.Mean([](V x) { return x; });
//       row.Write([=](V x, V weight) { return (x - mean) * weight; });
//     }
//   };
//
//   Rowwise<Program, Op::kDataTypes> rows(out, input, weight);
//   rows(Program{}, out, input, weight);
//
// `out` has the shape and dtype of `input`, and may be it. `weight` holds a
// value per column in any float dtype; left out, it is all ones. `V` is as in
// elementwise.h. The order of a sum depends on the row's width and dtype alone,
// so a row gets the same bits in any batch and layout.

// No include guard: the CPU backend reads this once per instruction set.
#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/rowwise.cuh"
#else
#include "platforms/cpu/rowwise-inl.h"
#endif
