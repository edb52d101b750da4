#include "infini/ops/runtime/checks.h"
#include "infini/ops/sigmoid.h"

namespace infini::ops {

StatusOr<Sigmoid::Outputs> Sigmoid::Check(const Args& args) {
  TensorSpec out = Like(args.input);
  if (!IsFloat(out.dtype)) out.dtype = DataType::kFloat32;
  return Outputs{out};
}

}  // namespace infini::ops
