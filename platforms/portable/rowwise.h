// Runs a program on each row of a float tensor, on whichever backend is
// compiling the kernel:
//
//   struct Program : RowProgram {
//     static constexpr int kParameters = 1;
//
//     template <class Row>
//     INFINI_OPS_INLINE void operator()(Row& row) const {
//       using V = typename Row::Value;
//       const V mean = Mean(row, [](V x) { return x; });
//       row.Write([=](V x, V weight) { return (x - mean) * weight; });
//     }
//   };
//
//   Rowwise<Program, Op::kDataTypes> rows({out, input, weight});
//   rows(Program{}, {out, input, weight});
//
// Unless the program asks otherwise (see RowProgram, in row_plan.h), rows lie
// along the last dimension, and `out` has the shape and dtype of `input`. It
// may be `input`. Parameters have any float dtype; left out, a weight is all
// ones and a bias all zeros. `V` is as in kernel.h.
//
// Rows that run in step must reduce equally often. So a program branches only
// on `AnyNeighbour(condition)`, and both ways give the same bits to a row whose
// own condition is false.
//
// The order of a sum depends on the row's width and dtype and on the dimensions
// after it alone, so a row gets the same bits in any batch and layout.

// No include guard: the CPU backend reads this once per instruction set.
#ifdef INFINI_OPS_GPU_ADAPTER
#include "platforms/gpu/rowwise.cuh"
#else
#include "platforms/cpu/rowwise-inl.h"
#endif

INFINI_OPS_BEGIN_KERNEL

template <class Row, class Function>
INFINI_OPS_INLINE auto Sum(Row& row, Function function) {
  return row.Reduce(Plus(), function)[0];
}

template <class Row, class Function>
INFINI_OPS_INLINE auto Max(Row& row, Function function) {
  return row.Reduce(Larger(), function)[0];
}

// Returns an array with the mean of each function, for the price of one.
template <class Row, class... Functions>
INFINI_OPS_INLINE auto Means(Row& row, Functions... functions) {
  auto means = row.Reduce(Plus(), functions...);
  for (auto& mean : means) mean = Divide(mean, row.width());
  return means;
}

template <class Row, class Function>
INFINI_OPS_INLINE auto Mean(Row& row, Function function) {
  return Means(row, function)[0];
}

INFINI_OPS_END_KERNEL
