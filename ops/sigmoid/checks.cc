#include "infini/ops/runtime/checks.h"
#include "infini/ops/sigmoid.h"

namespace infini::ops {

StatusOr<Sigmoid::Outputs> Sigmoid::Check(const Args& args) {
  const DataType dtype = args.input.dtype();
  return OutputsOf(args, IsFloat(dtype) ? dtype : DataType::kFloat32);
}

}  // namespace infini::ops
