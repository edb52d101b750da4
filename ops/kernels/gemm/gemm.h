// The problem that every dense GEMM is stated as, and each backend's table of
// kernels for it.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GEMM_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_GEMM_H_

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "infini/ops/runtime/data_type.h"
#include "ops/kernels/activation/gate.h"
#include "platforms/portable/kernel_table.h"

namespace infini::ops {

// A batch of matrices. Strides are in bytes, and a dimension of one element has
// that of an array.
struct Matrices {
  constexpr char* At(int64_t batch, int64_t row, int64_t column) const {
    return data + batch * batch_stride + row * row_stride +
           column * column_stride;
  }
  constexpr Matrices Transposed() const {
    return {data, batch_stride, column_stride, row_stride};
  }

  char* data;
  int64_t batch_stride;
  int64_t row_stride;
  int64_t column_stride;
};

// out = alpha * a @ b + beta * c, where `out` is not empty. It may be the very
// same view as `c`. With a gate, each two such results of a row give one of
// `out`.
struct GemmProblem {
  // The same GEMM, with the roles of rows and columns swapped. It has no gate.
  constexpr GemmProblem Transposed() const {
    GemmProblem other = *this;
    other.m = n;
    other.n = m;
    other.a = b.Transposed();
    other.b = a.Transposed();
    other.c = c.Transposed();
    other.out = out.Transposed();
    return other;
  }

  // This or its transpose, whichever steps less along the rows of `out`.
  GemmProblem WithRowMajorOut() const {
    const bool is_column_major =
        std::abs(out.row_stride) < std::abs(out.column_stride);
    return is_column_major ? Transposed() : *this;
  }

  // Up to `most` rows from `top` on, of one member of the batch.
  GemmProblem RowsOf(int64_t member, int64_t top, int64_t most) const {
    GemmProblem part = *this;
    part.batch = 1;
    part.m = std::min(most, m - top);
    part.a.data = a.At(member, top, 0);
    part.b.data = b.At(member, 0, 0);
    if (c.data) part.c.data = c.At(member, top, 0);
    part.out.data = out.At(member, top, 0);
    return part;
  }

  constexpr DataType c_dtype() const {
    return is_c_wide ? DataType::kFloat32 : dtype;
  }
  constexpr DataType out_dtype() const {
    return is_out_wide ? DataType::kFloat32 : dtype;
  }

  DataType dtype;
  int device;
  int64_t batch;
  int64_t m;
  int64_t n;
  int64_t k;
  Matrices a;  // [batch, m, k]
  Matrices b;  // [batch, k, n]
  Matrices c;  // Like `out`. Its data is null if it is left out.
  Matrices out;
  double alpha;
  double beta;
  bool allow_tf32;
  // Whether the operands' ranks say that all rows share one `b` and one row of
  // `c`. The strides of a single row cannot tell.
  bool is_layer;
  // Whether these are float32, where `dtype` is a half type. `c` is so only if
  // `out` is.
  bool is_c_wide;
  bool is_out_wide;
  Gate gate;
};

inline bool IsGated(const GemmProblem& gemm) { return gemm.gate.defined(); }

namespace cpu {
KernelTable<GemmProblem> GemmKernels();
}  // namespace cpu

namespace gpu {
KernelTable<GemmProblem> GemmKernels();
}  // namespace gpu

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GEMM_H_
