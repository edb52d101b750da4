#include "ops/kernels/grouped_gemm/grouped_gemm.h"

#include "ops/kernels/grouped_gemm/cpu/kernels.h"
#include "platforms/cpu/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/grouped_gemm/cpu/grouped_gemm.cc"
#include "hwy/foreach_target.h"
#include "ops/kernels/grouped_gemm/cpu/task-inl.h"

INFINI_OPS_BEGIN_KERNEL

// Few rows take little to prepare, so narrow ranges can even out the threads.
template <class Dot>
Status RunWithDot(const GroupedGemm& p) {
  return RunJobs<GroupedGemmTask<Dot>>(
      p, kMostColumns / (p.row_map.rows <= 64 ? 4 : 1));
}

DataType DotTypeOf(const GroupedGemm& p) {
  const DataType weights = p.weights.first.first.dtype;
  const DataType input = p.input.first.dtype;
  if (kHalves.contains(weights)) return weights;
  // bfloat16 holds every float8. Packed weights round to the input's dtype.
  const bool fits = IsFloat8(input) || input == DataType::kBFloat16;
  return fits && HasBFloat16Dot() ? DataType::kBFloat16 : DataType::kFloat32;
}

Status RunGroupedGemm(const GroupedGemm& p) {
  return VisitDot(DotTypeOf(p), [&](auto dot) HWY_ATTR -> Status {
    using Dot = decltype(dot);
    if constexpr (std::is_same_v<typename Dot::Sum, float>)
      return RunWithDot<Dot>(p);
    return {};
  });
}

bool IsInt8(const GroupedGemm& p) {
  return p.input.first.dtype == DataType::kInt8;
}

Status RunInt8Gemm(const GroupedGemm& p) {
#if HWY_TARGET == HWY_AVX3
  if (HasVnni()) return RunWithDot<ByteDot>(p);
#elif HWY_ARCH_ARM_A64
  if (HasSdot()) return RunWithDot<ByteDot>(p);
#endif
  return RunWithDot<Int16Dot>(p);
}

constexpr KernelEntry<GroupedGemm> kKernels[] = {
    {"none", kAnyVariant, IsEmpty, NoWorkspace, DoNothing, kBatchInvariant},
    {"gate", kAnyVariant, IsGated, NoWorkspace, RunGatedGemm, kBatchInvariant},
    {"packed_gemm", kAnyVariant, IsPacked, NoWorkspace, RunPackedGemm,
     kBatchInvariant},
    {"int8_gemm", kAnyVariant, IsInt8, NoWorkspace, RunInt8Gemm,
     kBatchInvariant},
    {"grouped_gemm", kAnyVariant, AnyProblem, NoWorkspace, RunGroupedGemm,
     kBatchInvariant},
};

INFINI_OPS_END_KERNEL

#if HWY_ONCE
namespace infini::ops::cpu {

KernelTable<GroupedGemm> GroupedGemmKernels() {
#define INFINI_OPS_IN_TARGET(space) space::kKernels
  INFINI_OPS_RETURN_FOR_SIMD_TARGET();
}

}  // namespace infini::ops::cpu
#endif  // HWY_ONCE
