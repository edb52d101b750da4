#include "infini/ops/moe_sum.h"
#include "ops/kernels/moe/sum.h"
#include "platforms/portable/stated_kernel.h"

INFINI_OPS_BEGIN_KERNEL

inline Terms TermsOf(const MoeSum::Args& args) {
  return {args.input, args.topk_ids, args.expert_map, args.output};
}

using MoeSumKernel = StatedKernel<MoeSum, TermsOf, SumChoices>;

INFINI_OPS_END_KERNEL
