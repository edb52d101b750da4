#include "infini/ops/runtime/checks.h"
#include "infini/ops/copy.h"
#include "infini/ops/runtime/promotion.h"

namespace infini::ops {

StatusOr<Copy::Outputs> Copy::Check(const Args& args) {
  const Tensor& src = args.src.tensor();
  if (!args.out.defined()) return OutputsOf(args, src.dtype());
  const Tensor::Shape shape(args.out.shape());
  if (Broadcast(src.shape(), shape) != shape) {
    return InvalidArgument("`src` must broadcast to `out`, got shapes ",
                           src.shape(), " and ", shape);
  }
  return Outputs{Like(args.out)};
}

}  // namespace infini::ops
