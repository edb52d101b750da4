// A GemmProblem in the terms of a BLAS library, whose matrices are
// column-major.

#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GPU_BLAS_H_
#define INFINI_OPS_OPS_KERNELS_GEMM_GPU_BLAS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "infini/ops/runtime/status.h"
#include "ops/kernels/gemm/gemm.h"

namespace infini::ops::gpu {

// A batch of matrices as they are stored. Strides count elements.
struct BlasMatrices {
  char* data;
  int64_t rows;
  int64_t columns;
  int64_t column_stride;
  int64_t batch_stride;
  bool transposed;  // Whether the GEMM takes their transposes.
};

// Operands of float8, which only cuBLASLt takes, and their float32 scales.
struct Float8Operands {
  DataType a_dtype, b_dtype;
  const char *a_scales, *b_scales;
  bool is_outer;  // A scale for each row and column of `out`, and not one each.
};

// out = alpha * op(a) @ op(b) + beta * c + bias, with the operands of `gemm`.
struct BlasCall {
  // Returns none if `a`, `b` or `out` has a layout that BLAS cannot take.
  static std::optional<BlasCall> For(const GemmProblem& gemm);

  // Whether the GEMM's `c` is neither `c` nor `bias`.
  bool lacks_addend() const { return gemm.c.data && !c && !bias; }

  GemmProblem gemm;  // Transposed, if its `out` is row-major.
  BlasMatrices a;
  BlasMatrices b;
  BlasMatrices out;
  std::optional<BlasMatrices> c;
  const char* bias;  // Null, or an array with an element for each row of `out`.
  std::optional<Float8Operands> float8 = std::nullopt;
};

// cublas_lt.cc or gemm_ex.cu defines these three. The first fails if the
// library is missing.
Status LoadBlas();

// The most that RunOnBlas acquires.
size_t BlasWorkspaceSize();

// Needs the library loaded. Returns false, and has written nothing, if that has
// no kernel for the call.
StatusOr<bool> RunOnBlas(const BlasCall& call);

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GPU_BLAS_H_
