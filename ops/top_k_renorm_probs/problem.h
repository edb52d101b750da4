#ifndef INFINI_OPS_OPS_TOP_K_RENORM_PROBS_PROBLEM_H_
#define INFINI_OPS_OPS_TOP_K_RENORM_PROBS_PROBLEM_H_

#include "infini/ops/top_k_renorm_probs.h"
#include "ops/kernels/sampling/renorm.h"

namespace infini::ops {

inline Renorm RenormOf(const TopKRenormProbs::Args& args) {
  return {Renorm::kTopK, args.probs, args.top_k, args.out};
}

}  // namespace infini::ops

#endif  // INFINI_OPS_OPS_TOP_K_RENORM_PROBS_PROBLEM_H_
