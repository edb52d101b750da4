#include "ops/kernels/sampling/checks.h"

namespace infini::ops {

Status CheckOneOrEach(std::string_view name, const Operand& operand,
                      int64_t count) {
  const Tensor& tensor = operand.tensor();
  if (!tensor.defined() || tensor.numel() == 1 ||
      (tensor.rank() == 1 && tensor.size(0) == count))
    return {};
  return InvalidArgument("`", name, "` must be one value or have shape (",
                         count, ",), got ", tensor.shape());
}

}  // namespace infini::ops
