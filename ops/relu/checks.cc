#include "infini/ops/relu.h"

namespace infini::ops {

StatusOr<Relu::Outputs> Relu::Check(const Args& args) {
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
