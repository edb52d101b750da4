#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_

#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu {

// Returns a result from its dot product.
template <class T, class Sum>
INFINI_OPS_INLINE Sum ResultOf(const GemmProblem& p, int64_t batch, int64_t row,
                               int64_t column, Sum sum) {
  if (p.k > 0) sum *= static_cast<Sum>(p.alpha);
  if (!p.c.data) return sum;
  const char* const c = p.c.At(batch, row, column);
  const Sum addend = p.is_c_wide ? *reinterpret_cast<const Sum*>(c)
                                 : CastTo<Sum>(*reinterpret_cast<const T*>(c));
  return MulAdd(static_cast<Sum>(p.beta), addend, sum);
}

template <class T, class Sum>
INFINI_OPS_INLINE void WriteResult(const GemmProblem& p, char* out,
                                   Sum result) {
  if (p.is_out_wide) {
    *reinterpret_cast<Sum*>(out) = result;
  } else {
    *reinterpret_cast<T*>(out) = CastTo<T>(result);
  }
}

// Writes an element of `out` from its dot product, if there is such an element.
template <class T, class Sum = Compute<T>>
INFINI_OPS_INLINE void ApplyEpilogue(const GemmProblem& p, int64_t batch,
                                     int64_t row, int64_t column, Sum sum) {
  if (row >= p.m || column >= p.n) return;
  WriteResult<T>(p, p.out.At(batch, row, column),
                 ResultOf<T>(p, batch, row, column, sum));
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_
