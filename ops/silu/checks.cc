#include "infini/ops/runtime/checks.h"
#include "infini/ops/silu.h"

namespace infini::ops {

StatusOr<Silu::Outputs> Silu::Check(const Args& args) {
  return Outputs{Like(args.input)};
}

}  // namespace infini::ops
