#include "platforms/portable/row_plan.h"

#include <array>

#include "infini/ops/runtime/checks.h"
#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

constexpr int64_t kManyRows = 8;

Loop LoopOverRows(const RowOperands& operands, int dim, bool causal) {
  const auto rows = [&](const Tensor& tensor) {
    return tensor.rank() > 0 ? WithoutDim(tensor, dim) : tensor;
  };
  const Tensor out = rows(operands.out);
  const Tensor input = rows(operands.input);
  const Tensor third = causal
                           ? Tensor(nullptr, {out.size(-1)}, DataType::kUInt8)
                           : rows(operands.residual);
  const Tensor fourth = rows(operands.residual_out);
  return Loop(std::array{&out, &input, &third, &fourth});
}

}  // namespace

RowPlan::RowPlan(const RowOperands& operands, int dim, bool causal)
    : dim_(FromStart(dim, operands.out.rank())),
      width_(operands.out.rank() > 0 ? operands.out.size(dim_) : 1),
      first_visible_(causal ? width_ - operands.out.size(-2) + 1 : width_),
      rows_(LoopOverRows(operands, dim_, causal)) {
  int64_t neighbours = 1;
  for (int later = operands.out.rank() - 1; later > dim_; --later) {
    neighbours *= operands.out.size(later);
  }
  side_by_side_ = neighbours >= kManyRows;
}

}  // namespace infini::ops
