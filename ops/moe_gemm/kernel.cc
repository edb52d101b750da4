#include "platforms/portable/kernel.h"
#include "infini/ops/moe_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

Projection ProjectionOf(const MoeGemm::Args& args) {
  return ExpertProduct(args, args.weight).projection();
}

using MoeGemmKernel = StatedKernel<MoeGemm, ProjectionOf, Project>;

INFINI_OPS_END_KERNEL
