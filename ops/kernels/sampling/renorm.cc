#include "ops/kernels/sampling/renorm.h"

#include "infini/ops/runtime/checks.h"
#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

Status CheckRenorm(const Renorm& renorm) {
  INFINI_OPS_RETURN_IF_ERROR(CheckRank("probs", renorm.probs, 2));
  return CheckOneOrEach(renorm.filter == Renorm::kTopK ? "top_k" : "top_p",
                        renorm.limit, renorm.probs.size(0));
}

}  // namespace infini::ops
