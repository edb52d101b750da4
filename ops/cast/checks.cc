#include "infini/ops/cast.h"

namespace infini::ops {

StatusOr<Cast::Outputs> Cast::Check(const Args& args) {
  const Tensor& model = args.out.defined() ? args.out : args.input;
  return OutputsOf(args, args.dtype.value_or(model.dtype()));
}

}  // namespace infini::ops
