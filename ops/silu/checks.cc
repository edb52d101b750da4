#include "infini/ops/silu.h"

namespace infini::ops {

StatusOr<Silu::Outputs> Silu::Check(const Args& args) {
  return OutputsOf(args, args.input.dtype());
}

}  // namespace infini::ops
