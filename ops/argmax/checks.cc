#include <algorithm>

#include "infini/ops/argmax.h"
#include "infini/ops/runtime/checks.h"

namespace infini::ops {

StatusOr<Argmax::Outputs> Argmax::Check(const Args& args) {
  const int rank = args.input.rank();
  INFINI_OPS_RETURN_IF_ERROR(CheckDim(args.dim.value_or(0), std::max(rank, 1)));
  Tensor::Shape shape;
  for (int dim = 0; dim < rank; ++dim) {
    if (args.dim && dim != FromStart(*args.dim, rank)) {
      shape.push_back(args.input.size(dim));
    } else if (args.input.size(dim) == 0) {
      return Failure(StatusCode::kOutOfRange,
                     "`input` must not be empty along dimension ", dim,
                     ", got shape ", args.input.shape());
    } else if (args.keepdim) {
      shape.push_back(1);
    }
  }
  return Outputs{TensorSpec{shape, DataType::kInt64}};
}

}  // namespace infini::ops
