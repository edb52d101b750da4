#include "ops/kernels/varlen/checks.h"

#include "infini/ops/runtime/checks.h"
#include "platforms/portable/arrays.h"

namespace infini::ops {

Status CheckStarts(std::string_view name, const Tensor& tensor, int64_t total) {
  INFINI_OPS_RETURN_IF_ERROR(CheckIndexes(name, tensor, 0, total + 1));
  const View1D starts = View1D::Along(tensor);
  for (int64_t i = 1; i < tensor.size(0); ++i) {
    const int64_t begin = IndexAt(starts, i - 1), end = IndexAt(starts, i);
    if (end < begin) {
      return InvalidArgument("`", name, "` must never fall, got ", begin,
                             " and then ", end);
    }
  }
  return {};
}

}  // namespace infini::ops
