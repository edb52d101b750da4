#ifndef INFINI_OPS_OPS_TOP_P_RENORM_PROBS_PROBLEM_H_
#define INFINI_OPS_OPS_TOP_P_RENORM_PROBS_PROBLEM_H_

#include "infini/ops/top_p_renorm_probs.h"
#include "ops/kernels/sampling/renorm.h"

namespace infini::ops {

inline Renorm RenormOf(const TopPRenormProbs::Args& args) {
  return {Renorm::kTopP, args.probs, args.top_p, args.out};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_TOP_P_RENORM_PROBS_PROBLEM_H_
