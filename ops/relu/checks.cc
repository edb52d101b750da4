#include "infini/ops/runtime/checks.h"
#include "infini/ops/relu.h"

namespace infini::ops {

StatusOr<Relu::Outputs> Relu::Check(const Args& args) {
  return Outputs{Like(args.input)};
}

}  // namespace infini::ops
