#ifndef INFINI_OPS_OPS_MOE_WNA16_GEMM_PROBLEM_H_
#define INFINI_OPS_OPS_MOE_WNA16_GEMM_PROBLEM_H_

#include "infini/ops/moe_wna16_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"

namespace infini::ops {

inline ExpertGemm GemmOf(const MoeWna16Gemm::Args& args) {
  return {args, args.b_qweight, args.b_scales, args.b_qzeros,
          static_cast<int>(args.bit)};
}

inline GroupedGemm GroupedGemmOf(const MoeWna16Gemm::Args& args) {
  return GemmOf(args).grouped_gemm();
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_MOE_WNA16_GEMM_PROBLEM_H_
