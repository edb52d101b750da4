#ifndef INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_
#define INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_

#include <cstdint>

#include "ops/kernels/gemm/gemm.h"
#include "platforms/gpu/element.cuh"
#include "platforms/gpu/math.cuh"

namespace infini::ops::gpu {

// Writes an element of `out` from its dot product, if there is such an element.
template <class T, class Sum = Compute<T>>
INFINI_OPS_INLINE void ApplyEpilogue(const GemmProblem& p, int64_t batch,
                                     int64_t row, int64_t column, Sum sum) {
  if (row >= p.m || column >= p.n) return;
  if (p.k > 0) sum *= static_cast<Sum>(p.alpha);
  if (p.c.data) {
    const T addend = *reinterpret_cast<const T*>(p.c.At(batch, row, column));
    sum = MulAdd(static_cast<Sum>(p.beta), CastTo<Sum>(addend), sum);
  }
  *reinterpret_cast<T*>(p.out.At(batch, row, column)) = CastTo<T>(sum);
}

}  // namespace infini::ops::gpu

#endif  // INFINI_OPS_OPS_KERNELS_GEMM_GPU_EPILOGUE_CUH_
