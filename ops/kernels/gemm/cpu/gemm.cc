#include "ops/kernels/gemm/gemm.h"

#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/gemm/cpu/gemm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/gemm/cpu/epilogue-inl.h"
// After epilogue-inl.h, which they use.
#include "ops/kernels/gemm/cpu/blocked_gemm-inl.h"
#include "ops/kernels/gemm/cpu/skinny_gemm-inl.h"

INFINI_OPS_BEGIN_KERNEL

template <class Dot>
Status RunWith(const GemmProblem& given) {
  const int64_t element = SizeOf(given.dtype);
  const GemmProblem few = given.n < given.m ? given.Transposed() : given;
  if (few.m <= MostSkinnyRows<Dot>()) {
    if (few.a.column_stride == element && few.b.row_stride == element)
      return DotColumns<Dot>(few);
    if (few.b.column_stride == element) return AddRows<Dot::kInMemory>(few);
  }
  const GemmProblem gemm = given.WithRowMajorOut();
  return BlockedGemm<Dot>(gemm).Run();
}

Status RunGemm(const GemmProblem& gemm) {
  return VisitDot(gemm.dtype, [&](auto dot) HWY_ATTR {
    return RunWith<decltype(dot)>(gemm);
  });
}

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

Status RunGemm(const GemmProblem& gemm) {
#define INFINI_OPS_IN_TARGET(space) space::RunGemm(gemm)
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
