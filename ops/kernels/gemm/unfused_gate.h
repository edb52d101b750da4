// A gated GEMM in two steps, where no kernel has the activation in its
// epilogue: one writes float32 sums, which are then gated.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_UNFUSED_GATE_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_UNFUSED_GATE_H_

#include <algorithm>
#include <cstdint>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

inline constexpr int64_t kUngatedRows = 1024;  // At once.

inline int64_t UngatedBytes(const GemmProblem& p) {
  return std::min(kUngatedRows, p.m) * p.n * sizeof(float);
}

// `sums` has UngatedBytes. `gate(rows, out)` gates so many of its rows.
template <class GateRows>
Status MultiplyAndGate(const GemmProblem& p,
                       const Dispatcher<GemmProblem>& dispatch, float* sums,
                       GateRows gate) {
  constexpr int64_t kFloat = sizeof(float);
  for (int64_t batch = 0; batch < p.batch; ++batch) {
    for (int64_t top = 0; top < p.m; top += kUngatedRows) {
      GemmProblem part = p.RowsOf(batch, top, kUngatedRows);
      part.gate = {};
      part.is_out_wide = p.dtype != DataType::kFloat32;
      part.out = {reinterpret_cast<char*>(sums), 0, p.n * kFloat, kFloat};
      INFINI_OPS_RETURN_IF_ERROR(dispatch(part));
      const View1D row{p.out.At(batch, top, 0), p.out.column_stride,
                       p.out_dtype()};
      INFINI_OPS_RETURN_IF_ERROR(gate(part.m, View2D{row, p.out.row_stride}));
    }
  }
  return {};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_UNFUSED_GATE_H_
