#include "ops/kernels/activation/aten.h"
#include "infini/ops/swigluoai_and_mul.h"

namespace infini::ops::aten {

Status Compose(const SwigluoaiAndMul::Args& args) {
  const Gate gate{Gate::kSwigluOai, static_cast<float>(args.alpha),
                  static_cast<float>(args.limit)};
  return Write(args.out, Gated(gate, Wide(args.input), args.out.size(-1)));
}

}  // namespace infini::ops::aten
