#include "ops/kernels/sampling/checks.h"

#include "platforms/cpu/convert.h"
#include "platforms/portable/arrays.h"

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

double SettingOf(const Operand& operand, int64_t row) {
  const View1D view = OneOrEach(operand.tensor()).From(row);
  return cpu::LoadAs<double>(view.data, view.dtype);
}

}  // namespace infini::ops
