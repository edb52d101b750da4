#include "ops/top_p_renorm_probs/problem.h"

namespace infini::ops {

StatusOr<TopPRenormProbs::Outputs> TopPRenormProbs::Check(const Args& args) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRenorm(RenormOf(args)));
  return OutputsOf(args, args.probs.dtype());
}

}  // namespace infini::ops
