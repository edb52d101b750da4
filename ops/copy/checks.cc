#include "infini/ops/runtime/checks.h"
#include "infini/ops/copy.h"

namespace infini::ops {

StatusOr<Copy::Outputs> Copy::Check(const Args& args) {
  const Tensor& src = args.src.tensor();
  if (!args.out.defined()) return Outputs{Like(src)};
  for (int dim = -1; dim >= -src.rank(); --dim) {
    if (-dim > args.out.rank() ||
        (src.size(dim) != 1 && src.size(dim) != args.out.size(dim))) {
      return InvalidArgument("`src` must broadcast to `out`, got shapes ",
                             src.shape(), " and ", args.out.shape());
    }
  }
  return Outputs{Like(args.out)};
}

}  // namespace infini::ops
