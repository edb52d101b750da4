#include "ops/top_k_renorm_probs/problem.h"

namespace infini::ops::aten {

Status Compose(const TopKRenormProbs::Args& args) {
  return Renormalize(RenormOf(args));
}

}  // namespace infini::ops::aten
