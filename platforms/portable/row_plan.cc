#include "platforms/portable/row_plan.h"

#include <array>

#include "platforms/portable/views.h"

namespace infini::ops {
namespace {

constexpr int64_t kManyRows = 8;

Loop LoopOverRows(const RowTensors& tensors, int dim, bool causal) {
  std::array<Tensor, kMaxOperands> rows;
  std::array<const Tensor*, kMaxOperands> operands;
  for (int i = 0; i < kMaxOperands; ++i) {
    const Tensor& tensor = *tensors.operands[i];
    if (tensor.rank() > 0) rows[i] = WithoutDim(tensor, tensor.rank() + dim);
    operands[i] = &rows[i];
  }
  if (causal) {
    rows[RowOperand::kPosition] =
        Tensor(nullptr, {rows[RowOperand::kOut].size(-1)}, DataType::kUInt8);
  }
  return Loop(operands);
}

int FromEnd(int dim, int rank) { return dim < 0 ? dim : dim - rank; }

}  // namespace

Tensor InGroups(const Tensor& tensor, int64_t size) {
  if (!tensor.defined()) return {};
  return Unflattened(tensor, tensor.rank() - 1, size);
}

RowPlan::RowPlan(const RowTensors& tensors, int dim, bool causal,
                 DataType dtype)
    : dim_(FromEnd(dim, tensors.operands[RowOperand::kOut]->rank())),
      dtype_(dtype),
      rows_(LoopOverRows(tensors, dim_, causal)) {
  const Tensor& out = *tensors.operands[RowOperand::kOut];
  width_ = out.rank() > 0 ? out.size(dim_) : 1;
  first_visible_ = causal ? width_ - out.size(-2) + 1 : width_;
  int64_t neighbours = 1;
  for (int later = -1; later > dim_; --later) neighbours *= out.size(later);
  side_by_side_ = neighbours >= kManyRows;
}

}  // namespace infini::ops
