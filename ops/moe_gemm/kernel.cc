#include "infini/ops/moe_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"
#include "platforms/portable/family_kernel.h"

INFINI_OPS_BEGIN_KERNEL

GroupedGemm GroupedGemmOf(const MoeGemm::Args& args) {
  return ExpertGemm(args, args.weight).grouped_gemm();
}

using MoeGemmKernel =
    OneProblemKernel<MoeGemm, GroupedGemmOf, GroupedGemmKernels>;

INFINI_OPS_END_KERNEL
