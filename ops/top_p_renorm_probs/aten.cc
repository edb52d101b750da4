#include "ops/top_p_renorm_probs/problem.h"

namespace infini::ops::aten {

Status Compose(const TopPRenormProbs::Args& args) {
  return Renormalize(RenormOf(args));
}

}  // namespace infini::ops::aten
