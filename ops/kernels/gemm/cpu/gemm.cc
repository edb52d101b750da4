#include "ops/kernels/gemm/gemm.h"

#include "ops/kernels/activation/gate_sums.h"
#include "ops/kernels/gemm/unfused_gate.h"
#include "platforms/cpu/simd.h"
#include "platforms/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/gemm/cpu/gemm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/gemm/cpu/epilogue-inl.h"
// After epilogue-inl.h, which they use.
#include "ops/kernels/gemm/cpu/blocked_gemm-inl.h"
#include "ops/kernels/gemm/cpu/skinny_gemm-inl.h"

INFINI_OPS_BEGIN_KERNEL

// With the fewer rows.
GemmProblem AsSkinny(const GemmProblem& gemm) {
  return gemm.n < gemm.m ? gemm.Transposed() : gemm;
}

bool IsAlongK(const GemmProblem& gemm) {
  const int64_t element = SizeOf(gemm.dtype);
  return gemm.a.column_stride == element && gemm.b.row_stride == element;
}

bool SupportsSkinnyGemm(const GemmProblem& given) {
  const GemmProblem gemm = AsSkinny(given);
  return (IsAlongK(gemm) || gemm.b.column_stride == SizeOf(gemm.dtype)) &&
         VisitDot(gemm.dtype, [&](auto dot) HWY_ATTR {
           return gemm.m <= MostSkinnyRows<decltype(dot)>();
         });
}

Status RunSkinnyGemm(const GemmProblem& given) {
  const GemmProblem gemm = AsSkinny(given);
  return VisitDot(gemm.dtype, [&](auto dot) HWY_ATTR {
    using Dot = decltype(dot);
    return IsAlongK(gemm) ? DotColumns<Dot>(gemm)
                          : AddRows<Dot::kInMemory>(gemm);
  });
}

// Batch invariance needs one order of summing for a decode and a prefill.
// Without AMX, the decode's order slows a prefill less than the prefill's would
// a decode.
bool SupportsDotGemm(const GemmProblem& gemm) {
  return is_batch_invariant() && gemm.is_layer &&
         gemm.b.row_stride == SizeOf(gemm.dtype) &&
         !VisitDot(gemm.dtype,
                   [](auto dot) HWY_ATTR { return UsesAmx<decltype(dot)>(); });
}

Status RunDotGemm(const GemmProblem& gemm) {
  return VisitDot(gemm.dtype, [&](auto dot) HWY_ATTR {
    return DotColumnsByRows<decltype(dot)>(gemm);
  });
}

Status RunBlockedGemm(const GemmProblem& given) {
  const GemmProblem gemm = given.WithRowMajorOut();
  return VisitDot(gemm.dtype, [&](auto dot) HWY_ATTR {
    return BlockedGemm<decltype(dot)>(gemm).Run();
  });
}

Status RunUnfusedGate(const GemmProblem& gemm) {
  Scratch scratch(Scratch::kOfKernel);
  auto* const sums =
      reinterpret_cast<float*>(scratch.Reserve(UngatedBytes(gemm)));
  if (!sums) return OutOfMemory(UngatedBytes(gemm));
  const auto gate = [&](int64_t rows, const View2D& out) {
    ParallelFor(rows, gemm.n, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row)
        GateSums(gemm.gate, gemm.n, sums + row * gemm.n, out[row]);
    });
    return Status();
  };
  return MultiplyAndGate(gemm, Dispatcher(GemmKernels()), sums, gate);
}

constexpr KernelEntry<GemmProblem> kKernels[] = {
    {"gate", kAnyVariant, IsGated, NoWorkspace, RunUnfusedGate,
     kBatchInvariant},
    {"skinny_gemm", kAnyVariant, SupportsSkinnyGemm, NoWorkspace,
     RunSkinnyGemm},
    {"dot_gemm", kAnyVariant, SupportsDotGemm, NoWorkspace, RunDotGemm,
     kBatchInvariant},
    {"blocked_gemm", kAnyVariant, AnyProblem, NoWorkspace, RunBlockedGemm,
     kBatchInvariant},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<GemmProblem> GemmKernels() {
#define INFINI_OPS_IN_TARGET(space) space::kKernels
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
