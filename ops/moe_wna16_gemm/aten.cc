#include "ops/moe_wna16_gemm/problem.h"

namespace infini::ops::aten {

Status Compose(const MoeWna16Gemm::Args& args) {
  return RunGroupedGemm(GemmOf(args));
}

}  // namespace infini::ops::aten
