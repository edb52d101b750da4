#include "infini/ops/moe_gemm.h"
#include "ops/kernels/grouped_gemm/experts.h"

namespace infini::ops::aten {

Status Compose(const MoeGemm::Args& args) {
  return RunGroupedGemm({args, args.weight});
}

}  // namespace infini::ops::aten
